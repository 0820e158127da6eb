#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// How a tensor's value for a big batch follows from its values for the batch's parts.
struct Dependence {
  enum class Kind : uint8_t {
    none,        ///< It is the same in every part, as a penalty on the weights is.
    per_sample,  ///< It has the batch's axis.
    pooled,      ///< A sum or a mean over the batch, or a linear function of such that have one count.
    formula,     ///< Any other scalar arithmetic on pooled tensors.
    unknown,     ///< Its code does not tell.
    mixed,       ///< Its samples affect each other, and so do those of all that is computed from it.
  };
  Kind kind = Kind::none;

  // What a pooled tensor is the mean over. A sum has neither.
  std::optional<Size> size;
  std::optional<TensorId> divisor;

  TensorId cause = 0;  ///< The first tensor that was unknown or mixed.
};

/// Finds that for a scalar and all behind it, from the operators' forward code and `OpTraits`:
///
///     cross_entropy(logits, y)             pooled, over its temporary "divisor"
///     2 * mse(a, b) + mean(c)              pooled, over n
///     sum(mask * errors) / sum(mask)       a formula of two sums
///     sum(errors / sum(errors))            mixed
class BatchDependence {
 public:
  explicit BatchDependence(const Tensor& result);

  const Dependence& of(TensorId id) const { return found_.at(id); }
  /// The first axis of the inputs, or 1.
  const Size& samples() const { return samples_; }

 private:
  void find_batch_axis(const std::vector<TensorId>& tensors);
  bool grows_with_batch(const Size& size) const;
  size_t batch_axes(const Shape& shape) const;
  bool works_along_batch(TensorId id) const;
  const IndexTerms* sample_index(const Ref& ref) const;
  bool moves_samples(TensorId id) const;
  bool reads_batch_size(TensorId id) const;
  bool reads_pooled(TensorId id) const;
  std::optional<TensorId> operand_that_is(TensorId id, Dependence::Kind kind) const;

  Dependence classify(TensorId id) const;
  Dependence of_samples(TensorId id) const;
  Dependence of_stored(TensorId id) const;
  Dependence of_reduction(TensorId id, TensorId samples) const;
  Dependence of_batch_size(TensorId id) const;
  Dependence of_arithmetic(TensorId id) const;
  bool is_linear(TensorId id) const;
  std::optional<int> degree(const Term& term) const;

  std::shared_ptr<GraphState> state_;
  Size samples_ = 1;
  std::set<std::string> batch_symbols_;
  std::unordered_map<TensorId, Dependence> found_;
};

/// The operator's scalar temporary of this name, if it has one.
std::optional<TensorId> scalar_temporary(GraphState& state, TensorId result, const std::string& name);

/// The right side of an operator whose code is one assignment of a formula of its slots, or else null.
TermPtr formula_of(const GraphState& state, TensorId result);

}  // namespace graft::detail
