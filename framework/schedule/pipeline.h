#pragma once

#include <span>
#include <string_view>

#include "framework/ir/code.h"
#include "framework/schedule/machine.h"

namespace graft::scheduler {

struct Options {
  Machine machine;
  bool fuse = true;
  /// Keeps every statement as it was written, each in a kernel of its own, so that a run can be watched.
  bool is_literal = false;
  bool verify = false;  ///< After each pass.
};

struct Pass {
  std::string_view name;
  void (*run)(ir::Program&, const Options&) = nullptr;
  bool is_optional = false;  ///< A literal compile leaves it out.
};

/// The passes, in order. After each, the program means the same to the interpreter.
std::span<const Pass> passes();

/// The last pass. It needs only flat code, and throws at the calls that the language does not allow.
void lift_and_check(ir::Program& program);

/// Runs the passes, up to the named one if there is one. After the last, the program can be planned and
/// bound.
void run_passes(ir::Program& program, const Options& options, std::string_view last = "");

}  // namespace graft::scheduler
