#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "framework/base/precision.h"
#include "framework/compile/rows/chunk_sizes.h"
#include "framework/ir/code.h"
#include "framework/schedule/machine.h"

namespace graft::scheduler {

/// For `Options::bytes_to_save`.
inline constexpr int64_t all_it_can = std::numeric_limits<int64_t>::max();

struct Options {
  Machine machine;
  compile::ChunkSizes chunks;
  Precision precision = Precision::f32;
  /// With fewer bytes waiting for backprop, it does not pay to recompute or round any, unless memory is
  /// short.
  int64_t least_waiting_bytes = 256'000'000;
  /// Without it, each assignment is a kernel of its own.
  bool fuse = true;
  /// Keeps every statement as it was written, and every value in memory of its own, so that a run can be
  /// watched.
  bool is_literal = false;
  /// Schedules and binds equal kernels once. The plan runs just the same, but cannot be shown or profiled.
  bool finds_twins = false;
  /// Runs the verifier after each pass.
  bool verify = false;
  /// How many bytes to spare by computing values again, beyond those that are always worth it.
  int64_t bytes_to_save = 0;
  /// A weight that multiplies more rows than this is quantised anew in each run. For the others, see
  /// quantised_weights.h.
  int64_t most_rows_for_kept_weights = 0;
  /// The code is not compiled. Only what decides its meaning counts.
  bool is_interpreted = false;
};

/// A step of the pipeline, under the name by which users ask for the code after it.
struct Pass {
  std::string_view name;
  void (*run)(ir::Program&, const Options&) = nullptr;
  /// A literal compile leaves it out.
  bool is_optional = false;
};

/// The passes, in order. After each but `narrow` and `precision`, the program means the same to the
/// interpreter.
std::span<const Pass> passes();

/// Runs the passes, up to the named one if there is one. After the last, the program is ready for
/// `schedule_program`.
void run_passes(ir::Program& program, const Options& options, std::string_view last = "");

/// Throws, as the passes would, at calls that the language does not allow. In f32 it leaves the code as it
/// is, and otherwise gives it the meaning that the precision has on the machine.
void prepare_for_interpreter(ir::Program& program, const Options& options);

}  // namespace graft::scheduler
