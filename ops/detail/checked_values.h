#pragma once

#include "ops/detail/op_call.h"

namespace graft::detail {

/// t itself, without a gradient. A run that computes it throws `fault` unless every element passes the test.
Tensor checked_values(const OpCall& call, const Tensor& t, const std::function<Expr(const Expr&)>& passes,
                      const std::string& fault);

/// The same for lengths, which are whole numbers from 0 to `longest`. `what` is "the key lengths".
Tensor checked_lengths(const OpCall& call, const std::string& what, const Tensor& lengths,
                       const Size& longest);

}  // namespace graft::detail
