// The gradient of a scan is two more scans over copies of its body, so it can be differentiated again. For
// the body (h, y) = f(h, x[t], w):
//
//   for t:            before[t] = h;  h = f(h, x[t], w)
//   for t, reversed:  (dh, dx[t], part) = backprop of f(before[t], x[t], w) from (dh, dy[t]);  dw += part
//
// The scan has kept each h already, but no gradient flows through that history. So the first scan computes
// them again, as outputs.

#include "framework/tensor/detail/scan_gradient.h"

#include <algorithm>
#include <vector>

#include "framework/tensor/detail/copy_tensors.h"
#include "framework/tensor/detail/reach.h"
#include "framework/tensor/detail/scan_record.h"
#include "framework/tensor/scan.h"

namespace graft::detail {
namespace {

class ScanReverser {
 public:
  ScanReverser(GraphState& state, TensorId core, const std::set<TensorId>& path, GradientTensors& outside)
      : state_(state),
        core_(core),
        scan_(*state.tensors[core].scan),
        where_(state.tensors[core].where),
        path_(path),
        outside_(outside),
        captured_(captured_on_path()) {}

  // The backward scan carries the gradients of the carries, and then those of the captured tensors. Its
  // sequences are the carries before each round, the scan's own sequences, and the outputs' gradients.
  void add_gradients() {
    std::vector<Tensor> initial;
    for (const TensorId relay : scan_.relays) initial.push_back(outside_.find_or_zeros(relay));
    const GradientTensors none(state_, where_);
    for (const TensorId id : captured_) initial.push_back(none.find_or_zeros(id));

    std::vector<Tensor> sequences = carries_before_each_round();
    for (const TensorId id : scan_.sequences) sequences.push_back(state_.handle(id));
    for (const TensorId id : scan_.stacked) {
      if (const Tensor gradient = outside_.find(id)) sequences.push_back(gradient);
    }
    const auto body = [&](const ScanStep& step) { return backward_round(step); };
    const ScanResult result = scan_again(initial, sequences, body, !scan_.reversed);

    auto carry = result.carries.begin();
    for (const TensorId id : scan_.initial) {
      if (path_.contains(id)) outside_.add(id, *carry);
      ++carry;
    }
    for (const TensorId id : captured_) outside_.add(id, *carry++);
    auto output = result.outputs.begin();
    for (const TensorId id : scan_.sequences) {
      if (path_.contains(id)) outside_.add(id, *output++);
    }
  }

 private:
  // What the body takes from outside, other than as a carry or a slice.
  std::vector<TensorId> captured_on_path() const {
    std::vector<TensorId> results = scan_.next_carries;
    results.insert(results.end(), scan_.outputs.begin(), scan_.outputs.end());
    std::set<TensorId> given(scan_.carries.begin(), scan_.carries.end());
    given.insert(scan_.slices.begin(), scan_.slices.end());
    std::set<TensorId> captured;
    reach(state_, results, [&](TensorId id) {
      const bool is_inside = state_.tensors[id].scope == scan_.scope;
      if (!is_inside && path_.contains(id)) captured.insert(id);
      return is_inside && !given.contains(id);
    });
    return {captured.begin(), captured.end()};
  }

  std::vector<Tensor> handles(const std::vector<TensorId>& ids) const {
    std::vector<Tensor> tensors;
    for (const TensorId id : ids) tensors.push_back(state_.handle(id));
    return tensors;
  }

  ScanResult scan_again(const std::vector<Tensor>& initial, const std::vector<Tensor>& sequences,
                        const std::function<ScanResult(const ScanStep&)>& body, bool reversed) const {
    ScanResult result = scan(initial, sequences, body,
                             {.axis = scan_.axis, .reversed = reversed, .length = scan_.length}, where_);
    // Each result is a copy out of a stack, which the new scan owns.
    const Tensor& any = result.carries.empty() ? result.outputs.front() : result.carries.front();
    const TensorId stack = state_.tensors[Internals::id(any)].operands.front();
    state_.tensors[*state_.tensors[stack].owner].differentiates = core_;
    return result;
  }

  // The body's tensors again, from other carries and slices.
  ScanResult copy_of_body(const ScanStep& step) const {
    TensorCopier copier(state_, text("grad cannot go through the scan at ", to_string(where_), ", as "));
    copier.enter(scan_.scope);
    copier.replace(scan_.counter, step.index);
    for (size_t i = 0; i < scan_.carries.size(); ++i) copier.replace(scan_.carries[i], step.carries[i]);
    for (size_t i = 0; i < scan_.slices.size(); ++i) copier.replace(scan_.slices[i], step.slices[i]);
    return {.carries = copier.copy(scan_.next_carries), .outputs = copier.copy(scan_.outputs)};
  }

  // Outputs are stacked on the scanned axis, so they need at least as many axes as come before it.
  Tensor stackable(const Tensor& carry) const {
    Shape shape = carry.shape();
    while (shape.rank() < static_cast<size_t>(scan_.axis)) shape = shape.inserted(0, 1);
    return reshaped_copy(carry, shape, carry.type(), where_);
  }

  std::vector<Tensor> carries_before_each_round() const {
    if (scan_.initial.empty()) return {};
    const auto body = [&](const ScanStep& step) {
      ScanResult result{.carries = copy_of_body(step).carries};
      for (const Tensor& carry : step.carries) result.outputs.push_back(stackable(carry));
      return result;
    };
    return scan_again(handles(scan_.initial), handles(scan_.sequences), body, scan_.reversed).outputs;
  }

  ScanResult backward_round(const ScanStep& step) const {
    auto slice = step.slices.begin();
    ScanStep round{.index = step.index};
    for (const Tensor& carry : handles(scan_.carries))
      round.carries.push_back(reshaped_copy(*slice++, carry.shape(), carry.type(), where_));
    while (round.slices.size() < scan_.slices.size()) round.slices.push_back(*slice++);
    const TensorId first_of_copy = state_.tensors.size();
    const ScanResult computed = copy_of_body(round);

    GradientTensors inside(state_, where_);
    auto carry = step.carries.begin();
    for (const Tensor& next : computed.carries) inside.add(Internals::id(next), *carry++);
    for (const TensorId id : captured_) inside.add(id, *carry++);
    for (size_t i = 0; i < scan_.stacked.size(); ++i) {
      if (outside_.find(scan_.stacked[i])) inside.add(Internals::id(computed.outputs[i]), *slice++);
    }

    std::vector<TensorId> carried;
    for (const Tensor& each : round.carries) carried.push_back(Internals::id(each));
    carried.insert(carried.end(), captured_.begin(), captured_.end());
    std::vector<TensorId> sliced;
    for (size_t i = 0; i < scan_.sequences.size(); ++i) {
      if (path_.contains(scan_.sequences[i])) sliced.push_back(Internals::id(round.slices[i]));
    }
    std::vector<TensorId> sources = carried;
    sources.insert(sources.end(), sliced.begin(), sliced.end());
    inside.pull_back(sources, first_of_copy);

    ScanResult result;
    for (const TensorId id : carried) result.carries.push_back(inside.find_or_zeros(id));
    for (const TensorId id : sliced) result.outputs.push_back(inside.find_or_zeros(id));
    return result;
  }

  GraphState& state_;
  TensorId core_;
  const ScanRecord& scan_;
  Where where_;
  const std::set<TensorId>& path_;
  GradientTensors& outside_;
  std::vector<TensorId> captured_;
};

}  // namespace

void pull_back_through_scan(GraphState& state, TensorId core, const std::set<TensorId>& path,
                            GradientTensors& gradients) {
  const ScanRecord& scan = *state.tensors[core].scan;
  const auto has_gradient = [&](TensorId id) { return static_cast<bool>(gradients.find(id)); };
  if (std::ranges::any_of(scan.relays, has_gradient) || std::ranges::any_of(scan.stacked, has_gradient))
    ScanReverser(state, core, path, gradients).add_gradients();
}

}  // namespace graft::detail
