#pragma once

namespace graft::scheduler {

/// All that the scheduler knows of the hardware. The same code and the same Machine give the same plan.
struct Machine {
  int threads = 1;
  /// Whether the system lets the process run code that it writes, as machine code and all of oneDNN need.
  bool runs_generated_code = true;
};

/// The machine that a routine with this many threads has, here and now.
Machine this_machine(int threads);

}  // namespace graft::scheduler
