#pragma once

#include <graft/models/train/objective.h>

namespace graft {

class Sampler;

/// Means over a whole data set, by name: "loss", and each of the objective's totals.
using Scores = std::map<std::string, double>;

/// The loss in `Mode::eval`, compiled once. It always sees the current weights.
class Evaluator {
 public:
  Evaluator(const Graph& graph, const LossFunction& loss, const std::vector<Field>& fields);
  /// Of an objective that is already built, in either mode.
  Evaluator(const Graph& graph, Inputs inputs, Objective objective);

  /// Takes in every sample. The size of the batches changes nothing but rounding.
  Scores run(const Dataset& data, int64_t batch);
  /// The same, with each batch shared out among the ranks. All call it, and all get the same scores.
  Scores run(const Dataset& data, int64_t batch, Communicator& ranks);

  /// Whether each of this rank's batches of that step has a finite loss, or counts for nothing.
  bool has_finite_loss(Sampler& sampler, int64_t step);

  /// What the last run's scores are the means over: its samples, or the sum of the objective's counts.
  double count() const { return count_; }

 private:
  /// Runs the routine, and gives the batch's count.
  double take(const Batch& batch);

  Inputs inputs_;
  Objective objective_;
  Routine routine_;
  double count_ = 0;
};

}  // namespace graft
