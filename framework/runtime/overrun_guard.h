#pragma once

#include <span>

#include "framework/ir/code.h"

namespace graft::runtime {

/// Catches a kernel that writes past the end of a value in the arena, as no sanitizer can for machine code.
class OverrunGuard {
 public:
  OverrunGuard(const ir::Nodes& nodes, std::span<std::byte> arena) : nodes_(nodes), arena_(arena) {}

  /// Before a kernel runs, marks the spare line after each of its values. Afterwards, throws an InternalError
  /// if a mark has changed.
  void watch(const ir::Function& kernel, bool has_run, void* const* addresses) const;

 private:
  const ir::Nodes& nodes_;
  std::span<std::byte> arena_;
};

}  // namespace graft::runtime
