// Backprop that makes tensors. It walks from y back to x, and asks each operator on the way for the part
// that it adds to each operand's gradient (gradient_part.cpp). For h = f(x) and y = a(h) + b(h):
//
//   dy = 1;  dh = part of a + part of b;  dx = part of f

#include "framework/tensor/detail/pull_back.h"

#include <algorithm>
#include <ranges>

#include "framework/tensor/detail/gradient_part.h"
#include "framework/tensor/detail/reach.h"
#include "framework/tensor/detail/scan_gradient.h"
#include "framework/tensor/detail/scan_record.h"

namespace graft::detail {

Tensor reshaped_copy(const Tensor& t, const Shape& shape, ElementType type, Where where) {
  const auto forward = [&](const Slots& s) { s.v = s.v1.reshaped(shape); };
  return make_op({.name = "copy", .operands = {t}, .shape = shape, .type = type, .forward = forward}, where);
}

void GradientTensors::add(TensorId id, const Tensor& addend) {
  const Shape shape = state_.shape_of(id);
  const bool fits = addend.shape() == shape && addend.type() == ElementType::f32;
  const Tensor part = fits ? addend : reshaped_copy(addend, shape, ElementType::f32, where_);
  const auto sum = [](const Slots& s) { s.v = s.v1 + s.v2; };
  Tensor& total = gradients_[id];
  total = total ? binary_op("grad_sum", total, part, sum, {}, where_) : part;
}

Tensor GradientTensors::find(TensorId id) const {
  const auto found = gradients_.find(id);
  return found != gradients_.end() ? found->second : Tensor();
}

Tensor GradientTensors::find_or_zeros(TensorId id) const {
  if (gradients_.contains(id)) return gradients_.at(id);
  return make_op(state_.handle(id).graph(),
                 {.name = "zeros", .shape = state_.shape_of(id), .forward = [](const Slots& s) { s.v = 0; }},
                 where_);
}

void GradientTensors::pull_back(const std::vector<TensorId>& sources, TensorId first_operator) {
  const std::set<TensorId> path = path_to(sources, first_operator);
  for (const TensorId id : std::views::reverse(path)) {
    if (id < first_operator) break;
    const TensorRecord& record = state_.tensors[id];
    if (record.scan != nullptr) {
      pull_back_through_scan(state_, id, path, *this);
      continue;
    }
    const Tensor incoming = find(id);
    if (!incoming) continue;
    for (const TensorId operand : std::set(record.operands.begin(), record.operands.end())) {
      if (!path.contains(operand)) continue;
      if (const Tensor part = gradient_part(state_, id, operand, incoming)) add(operand, part);
    }
  }
}

// The sources, and the tensors through which a gradient can flow to one.
std::set<TensorId> GradientTensors::path_to(const std::vector<TensorId>& sources,
                                            TensorId first_operator) const {
  std::vector<TensorId> roots;
  for (const auto& [id, gradient] : gradients_) roots.push_back(id);
  std::set<TensorId> path(sources.begin(), sources.end());
  const auto may_pass = [&](TensorId id) { return id >= first_operator && state_.tensors[id].has_grad; };
  const auto is_on_path = [&](TensorId id) { return path.contains(id); };
  for (const TensorId id : reach(state_, roots, may_pass)) {
    const TensorRecord& record = state_.tensors[id];
    if (std::ranges::none_of(record.operands, is_on_path)) continue;
    path.insert(id);
    if (record.scan == nullptr) continue;
    // A scan's results hand their gradients to these.
    path.insert(record.scan->relays.begin(), record.scan->relays.end());
    path.insert(record.scan->stacked.begin(), record.scan->stacked.end());
  }
  return path;
}

}  // namespace graft::detail
