#pragma once

#include "framework/base/elements.h"
#include "framework/tensor/expr.h"

namespace graft::detail {

/// The number as an integer if i64 holds it, and else as a float.
inline Expr whole_if_possible(ExactNumber number) {
  return holds_exactly(ElementType::i64, number) ? Expr(static_cast<int64_t>(number)) : Expr(number);
}

}  // namespace graft::detail
