#pragma once

#include <optional>
#include <vector>

#include "framework/base/move_mark.h"
#include "framework/tensor/graph.h"
#include "optim/split_loss.h"

namespace graft {

/// Gives the loss and the gradients of one big batch from its parts, which may differ in size.
///
///     GradientAccumulator parts(loss);
///     auto add_part = g.compile(parts.add());
///     auto step = g.compile(parts.finish(), adam.update());
///
/// The parts that the graph's other replicas add belong to the big batch too. Each sum or mean in the loss is
/// added up with its own count, and those with different counts each cost a backprop and a copy of the
/// gradients.
///
/// Each part is a batch of its own for batch norm, and updates the running statistics. With replicas, these
/// then become the weighted mean of the replicas'.
class GradientAccumulator {
 public:
  /// A part that is added while the scalar `is_real` is 0 counts for nothing.
  explicit GradientAccumulator(const Tensor& loss, Tensor is_real = {});

  /// Forward code and backprop for one part. The first part after `finish` zeroes the gradients.
  ///
  /// `count` says what the loss is the mean over, where its operators do not: for a sum that is divided by a
  /// number, or a loss whose samples affect each other, which is an error without it. A part whose count is 0
  /// counts for nothing.
  Code add(const std::optional<Expr>& count = {}) const;
  /// The same for a part that is known to be the first. With `finish` in the same routine, replicas exchange
  /// gradients while backprop goes on.
  Code add_first(const std::optional<Expr>& count = {}) const;

  /// Turns the sums into the gradients of the loss of all parts. They are 0 if no part counts.
  /// Every replica must have added a part, if only one that counts for nothing.
  Code finish() const;

  /// A scalar in the graph: the loss of the big batch, after `finish`.
  const Tensor& mean_loss() const { return mean_loss_; }

 private:
  /// One term of the loss, over the parts so far.
  struct Sums {
    SplitLoss::Term term;
    Tensor weighted;
    Tensor count;     ///< Stays 0 for a sum.
    Tensor whole;     ///< The big batch's value of the term,
    Tensor variable;  ///< and the same with a gradient.
  };

  bool is_trained(const Sums& sums) const;
  bool keeps_gradients_apart() const;
  Tensor gradient_sum(const Sums& sums, const Tensor& parameter) const;
  void add_to_sums(const std::optional<Expr>& count) const;
  void add_term(const Sums& sums, const Expr& weight) const;
  void sum_over_replicas() const;
  std::vector<Expr> join_terms() const;
  void join_gradients(const std::vector<Expr>& factors) const;

  Tensor loss_;
  Tensor is_real_;
  SplitLoss split_;
  Tensor count_;  ///< Of the parts' samples, or the sum of their given counts.
  Tensor mean_loss_;
  std::vector<Sums> sums_;
  // Unless the loss is one term: the big batch's loss, twice.
  Tensor by_terms_;  ///< Its gradient flows only to the terms' variables.
  Tensor by_rest_;   ///< Its gradient flows only to what does not depend on the batch.
  MoveMark moves_;
};

}  // namespace graft
