#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "framework/runtime/stage.h"

namespace graft::runtime {

/// What one stage computes. It is closed: it names only its own nodes, which are the stage's operands.
struct StageCode {
  ir::Nodes nodes;
  /// They have one engine and one iteration space.
  std::vector<ir::Assignment> assignments;
  /// These nodes pass from one assignment to the next in registers, and have no memory.
  std::set<ir::NodeId> unstored;
};

/// A thread's floating-point control register: rounding, traps, and what becomes of denormal numbers.
using FloatSettings = uint64_t;

/// All that running a plan needs from an instruction set. `cpu::backend()` is the implementation.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual std::unique_ptr<Stage> make_stage(const StageCode& code, const Slicing& slicing) const = 0;

  /// Accumulates a thread's partial results into the target, element by element. For add, mul, max and min.
  virtual void join(ir::Accumulator accumulator, std::span<float> target, float* partial) const = 0;

  /// Round to nearest, trap nothing, and take denormal numbers as zero.
  virtual FloatSettings flushing_settings() const = 0;
  /// Gives this thread the settings, and returns those that it had.
  virtual FloatSettings exchange_float_settings(FloatSettings settings) const = 0;
};

}  // namespace graft::runtime
