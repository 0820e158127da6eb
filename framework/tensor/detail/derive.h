#pragma once

#include <string>
#include <utility>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// What `derive_backprop` throws for code that it cannot reverse.
struct Underivable : Error {
  Underivable(const std::string& message, std::string why) : Error(message), reason(std::move(why)) {}
  std::string reason;  ///< "the statement at op.cpp:12 overwrites a value"
};

/// Backprop code for an operator, from its forward assignments in reverse order. Its temporaries get
/// gradients. Throws if the forward code loops, overwrites a value, or accumulates with other than add,
/// subtract, max or min.
Steps derive_backprop(GraphState& state, TensorId result, bool is_pointwise);

}  // namespace graft::detail
