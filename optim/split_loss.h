#pragma once

#include <optional>
#include <string>
#include <vector>

#include "framework/tensor/graph.h"

namespace graft {

/// A scalar as a formula of sums and means over the batch, which can each be added up over a batch's parts:
///
///     cross_entropy(a, y) + sqrt(mse(b, z)) + 0.01 * sum(square(w))     =>     t0 + sqrt(t1) + 0.01 * ...
///
/// Means that have one count and are only scaled and added make one term.
class SplitLoss {
 public:
  struct Term {
    Tensor value;
    Tensor count;  ///< What it is the mean over, up to a constant factor. A sum has none.
    /// Whether it is the mean over a count that the caller gives, as `sum(errors) / 32` may be.
    bool takes_given_count = false;
  };

  /// A loss that cannot be split is one term, which takes the given count.
  explicit SplitLoss(const Tensor& loss);

  const std::vector<Term>& terms() const { return terms_; }
  bool is_one_term() const { return formulas_.empty(); }
  /// The first axis of the inputs, or 1.
  const Size& samples() const { return samples_; }

  /// The tensor for which the loss cannot be split, in words. Empty if it can be.
  const std::string& obstacle() const { return obstacle_; }
  /// Throws if the loss cannot be split, with the cause and this advice.
  void require_splittable(const std::string& advice) const;

  /// Builds the loss anew, with these scalars for its terms. `rest` says whether gradients flow to what does
  /// not depend on the batch.
  Tensor joined(const std::vector<Tensor>& values, GradSpec rest = GradSpec::if_needed) const;

 private:
  Tensor loss_;
  Size samples_;
  std::vector<Term> terms_;
  std::vector<Tensor> formulas_;  ///< From the terms up to the loss, in order of creation.
  std::string obstacle_;
};

/// How many labels are not ignored by the first cross-entropy behind `loss` whose labels `total` counts,
/// with an element for each. No tensor if there is none.
Tensor labels_counted_by(const Tensor& loss, const Tensor& total);

}  // namespace graft
