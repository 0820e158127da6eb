#pragma once

#include "framework/tensor/graph.h"

namespace graft {

/// What an optimizer's rule is given for one parameter.
struct WeightUpdate {
  Place weight;
  Expr grad;            ///< Finite, and clipped.
  Expr lr;              ///< This step's rate for the parameter's group.
  Expr step;            ///< 1 in this parameter's first step, however long it was frozen.
  double weight_decay;  ///< Of the parameter's group. Applying it is up to the rule.

  /// Training state of the weight's shape, which starts at zero: `state("m")` of "fc1.weight" is
  /// "fc1.weight.m".
  std::function<Place(const std::string& name)> state;
  /// A scalar that is computed once for the group, before any weight changes, so that all updates fuse into
  /// one kernel. The name stands for the value, which therefore must depend on the parameter only through
  /// `step`.
  std::function<Expr(const std::string& name, const Expr& value)> once;

  /// Decay as a penalty in the loss: the gradient plus `weight_decay * weight`.
  Expr penalized_grad() const { return weight_decay == 0 ? grad : grad + weight_decay * weight; }
  /// Decoupled decay: the weight times `1 - lr * weight_decay`.
  Expr decayed_weight() const {
    return weight_decay == 0 ? Expr(weight) : weight * once("shrink", 1 - lr * weight_decay);
  }
};

/// Writes the statements that update one parameter. Lion, in full:
///
///     void lion(const WeightUpdate& u) {
///       const Place momentum = u.state("momentum");
///       u.weight = u.decayed_weight() - u.lr * sign(0.9 * momentum + 0.1 * u.grad);
///       momentum = 0.99 * momentum + 0.01 * u.grad;
///     }
using UpdateRule = std::function<void(const WeightUpdate&)>;

}  // namespace graft
