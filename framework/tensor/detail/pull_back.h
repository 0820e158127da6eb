#pragma once

#include <map>
#include <set>
#include <string>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// For some tensors, their gradients as tensors: f32, and of the same shape. One that is missing is 0.
class GradientTensors {
 public:
  GradientTensors(GraphState& state, Where where) : state_(state), where_(where) {}

  /// The addend needs only the same number of elements as the tensor.
  void add(TensorId id, const Tensor& addend);
  /// No tensor if nothing was added.
  Tensor find(TensorId id) const;
  Tensor find_or_zeros(TensorId id) const;

  /// Backprop from the gradients that are here to those of the sources. It goes through no operator that
  /// was made before `first_operator`.
  void pull_back(const std::vector<TensorId>& sources, TensorId first_operator = 0);

 private:
  std::set<TensorId> path_to(const std::vector<TensorId>& sources, TensorId first_operator) const;

  GraphState& state_;
  Where where_;
  std::map<TensorId, Tensor> gradients_;
};

/// The same elements in another shape.
Tensor reshaped_copy(const Tensor& t, const Shape& shape, ElementType type, Where where);

}  // namespace graft::detail
