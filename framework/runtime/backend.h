#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "framework/ir/functions.h"
#include "framework/runtime/stage.h"

namespace graft::runtime {

/// A thread's floating-point control register: rounding, traps, and what becomes of denormal numbers.
using FloatSettings = uint64_t;

/// All that running a plan needs from an instruction set. `cpu::backend()` is the implementation.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// The body is assignments with one engine and one iteration space. The locals pass from one of them to the
  /// next in registers, and have no memory.
  virtual std::unique_ptr<Stage> make_stage(const ir::ClosedFunction& code, const Slicing& slicing) const = 0;

  /// Accumulates a thread's partial results into the target, element by element. For add, mul, max and min.
  virtual void join(ir::Accumulator accumulator, std::span<float> target, float* partial) const = 0;

  /// Round to nearest, trap nothing, and take denormal numbers as zero.
  virtual FloatSettings flushing_settings() const = 0;
  /// Gives this thread the settings, and returns those that it had.
  virtual FloatSettings exchange_float_settings(FloatSettings settings) const = 0;
};

}  // namespace graft::runtime
