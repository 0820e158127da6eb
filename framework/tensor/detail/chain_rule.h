#pragma once

#include <cstddef>
#include <optional>

#include "framework/tensor/detail/steps.h"

namespace graft::detail {

/// The gradient that flows from an operation to one of its arguments, as the table of operations states it.
/// There is none unless the table has an expression for it.
///
///   tanh(x), with the gradient g      =>      nonzero_mul(g, 1 - tanh(x) * tanh(x))
std::optional<Expr> gradient_of_argument(const TermPtr& operation, size_t argument, const Expr& gradient);

}  // namespace graft::detail
