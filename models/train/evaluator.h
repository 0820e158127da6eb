#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "framework/base/move_mark.h"
#include "models/train/memory_check.h"
#include "models/train/objective.h"
#include "optim/split_loss.h"

namespace graft {

class Sampler;

/// The loss in `Mode::eval`, compiled once. It always sees the current weights.
class Evaluator {
 public:
  Evaluator(const Graph& graph, const LossFunction& loss, const std::vector<Field>& fields);
  /// Of an objective that is already built, in either mode.
  Evaluator(const Graph& graph, Inputs inputs, Objective objective);

  /// Gives the scores of all samples as one big batch. The size of the batches changes nothing but rounding,
  /// unless the loss's samples affect each other.
  Scores run(const Dataset& data, int64_t batch);
  /// The same, with each batch shared out among the ranks. All call it, and all get the same scores.
  Scores run(const Dataset& data, int64_t batch, Communicator& ranks);

  /// Throws if `run` would, because ranks must cut a batch and the loss does not allow that.
  void check(const Communicator& ranks) const;

  /// Plans ahead for this rank's share of the largest batch. If that does not fit in memory, `run` takes its
  /// batches in parts.
  BatchMemory prepare(const Dataset& data, int64_t batch, const Communicator& ranks);

  /// In place of what `prepare` chose.
  void cut_into_parts(int64_t samples) { part_size_ = samples; }

  /// Whether the loss of that step's samples is finite, or they count for nothing. All ranks call it.
  bool has_finite_loss(Sampler& sampler, int64_t step, Communicator& ranks);

  /// The last run's samples, or the sum of the objective's counts.
  double count() const { return count_; }
  /// The last run's rows of `Objective::collected`.
  const Collected& collected() const { return collected_; }

 private:
  /// A scalar of each batch, and its sum over the batches so far.
  struct Figure {
    enum class Kind : uint8_t {
      mean,       ///< Each batch's value is weighted by its count, and the sum is divided by the counts.
      total,      ///< The values' sum is divided by the counts.
      undivided,  ///< The values' sum.
    };

    Tensor value;
    Tensor count;  ///< The batch's samples, if there is none.
    Kind kind = Kind::mean;
    double sum = 0;
    double counted = 0;

    /// What one big batch of all the samples would give.
    double whole() const;
  };

  /// A loss such as sqrt(mean(a)) + mean(b) has several terms. Each is added up over the batches alone, and
  /// this routine then applies the loss's formula to their whole values.
  struct Join {
    std::vector<Tensor> terms;
    Tensor loss;
    Routine routine;
  };

  Join compile_join(const Graph& graph) const;
  Figure figure_of_total(const std::string& name, const Tensor& total) const;
  std::vector<Figure> terms_of_loss() const;
  std::map<std::string, Figure> totals_of_objective() const;
  Code forward_code() const;
  /// The loss's terms, and then the totals.
  std::vector<Figure*> figures();

  void start();
  void take(const Batch& batch);
  Scores finish(Communicator& ranks);
  double joined_loss();

  Inputs inputs_;
  Objective objective_;
  SplitLoss split_;
  std::vector<Figure> terms_;
  std::map<std::string, Figure> totals_;
  Routine routine_;
  /// If the last `prepare` found that a batch does not fit.
  std::optional<int64_t> part_size_;
  double count_ = 0;
  Collected collected_;
  std::optional<Join> join_;
  MoveMark moves_;
};

}  // namespace graft
