#pragma once

#include <vector>

#include "framework/tensor/gather/gradient_ledger.h"

namespace graft::detail {

/// How a routine uses a tensor's value or gradient.
struct Use {
  TensorId tensor = 0;
  Field field = Field::value;
  bool is_kept = false;                        ///< It is read after the run.
  ir::Standing standing = ir::Standing::root;  ///< By the consumers that this routine runs.
  bool is_handed_over = false;                 ///< A temporary that other code may have written before.
};

/// A routine's code, whatever its sizes will be.
struct Gathered {
  Steps steps;  ///< Only assignments, exchanges, structure, definitions and calls.
  std::vector<Use> uses;
  std::vector<FrozenFlag> frozen;  ///< What its backprop was gathered for.
  std::vector<TensorId> written;   ///< The parameters whose values it may change, in order.
};

/// Puts each tensor's forward code before its first use, in order of creation, expands backprop in reverse
/// order, drops statements on gradients that do not exist, and closes all shapes.
///
/// A training step starts at the forward code of a loss that is backpropagated afterwards. It computes again
/// whatever could come out differently by then, so that steps in one routine equal steps in many.
///
/// Narrow parameters that the code writes or trains are widened.
///
/// Throws if backprop would read an overwritten value, or if a tensor is used outside its scope.
Gathered gather(GraphState& state, const Steps& code, const std::vector<Tensor>& keep);

}  // namespace graft::detail
