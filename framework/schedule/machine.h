#pragma once

#include "framework/cpu/caches.h"
#include "framework/cpu/narrow_instructions.h"

namespace graft::scheduler {

/// All that the scheduler knows of the hardware. The same code and the same Machine give the same plan, and
/// so the same bits. It need not be the real one: a plan for more threads or other caches still runs.
struct Machine {
  int threads = 1;
  /// How many of them one library call is sure to get: just one inside the host's own parallel region.
  int library_threads = 1;
  cpu::Caches caches;
  /// The floats in a vector. Only simulated times depend on it, and no plan does.
  int vector_lanes = 16;
  /// Whether the system lets the process run code that it writes, as machine code and all of oneDNN need.
  bool runs_generated_code = true;
  /// They decide what a precision rounds to. Code for those that the processor lacks runs too, but slowly.
  cpu::NarrowInstructions multiplies;
};

/// The machine that a routine with this many threads has, here and now, as one of this many replicas.
Machine this_machine(int threads, int replicas);

}  // namespace graft::scheduler
