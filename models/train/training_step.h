#pragma once

#include "models/train/evaluator.h"
#include "models/train/sampler.h"
#include "optim/accumulator.h"
#include "optim/optimizer.h"

namespace graft {

/// The loss in `Mode::train`, its backprop and the optimizer's update, for a data set's fields.
class TrainingStep {
 public:
  /// Declares all the training state, so a checkpoint can be loaded before the first step.
  TrainingStep(const Graph& graph, const LossFunction& loss, const std::vector<Field>& fields,
               const OptimizerSpec& optimizer);

  /// Trains on the sampler's step of this number, and returns the loss before the update. Random numbers
  /// follow from the step's number and a sample's place in the step, however that is cut into batches.
  /// With replicas, each has a sampler for its own rank, and the loss and the update are those of them all.
  double run(Sampler& sampler, int64_t step);

  /// Plans for the sampler's largest batch, and lets it cut its batches into parts if they do not fit in
  /// memory. All ranks call it.
  BatchMemory prepare(Sampler& sampler);
  /// Lets the plans for these steps be made together, on several threads.
  void announce(Sampler& sampler, int64_t first_step, int64_t end_step);

  /// Measures this loss, in `Mode::train`, and trains nothing.
  Evaluator evaluator() const { return {graph_, inputs_, objective_}; }

  const Optimizer& optimizer() const { return optimizer_; }
  /// Whether the loss draws random numbers, as dropout does.
  bool is_random() const;
  Inputs& inputs() { return inputs_; }

  /// What runs on each batch: the whole step or, if it accumulates, all but the update.
  Routine& routine(bool accumulates);

  /// If parameters were frozen or unfrozen, declares their training state and drops the routines.
  void follow_freezing();

 private:
  /// The routines of a step that takes several batches.
  struct Accumulation {
    Routine add;
    Routine finish;
  };

  /// How a parameter was when the routines were compiled.
  struct Freezing {
    Tensor parameter;
    bool was_frozen = false;
  };

  bool has_replicas() const { return graph_.options().replicas->size() > 1; }
  const GradientAccumulator& accumulator();
  std::optional<Expr> count() const;
  Routine& whole_step();
  Accumulation& accumulation();

  Graph graph_;
  Inputs inputs_;
  Objective objective_;
  Optimizer optimizer_;
  Tensor random_step_;
  Tensor first_sample_;
  /// Only with replicas: 0 while this rank runs a stand-in, as the step has no samples left for it.
  Tensor has_samples_;
  std::vector<Freezing> freezing_;

  // Each is made when it is first needed.
  std::optional<GradientAccumulator> accumulator_;
  std::optional<Routine> whole_step_;
  std::optional<Accumulation> accumulation_;
};

}  // namespace graft
