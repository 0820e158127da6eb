#pragma once

#include "framework/base/move_mark.h"
#include "models/train/fit_options.h"
#include "models/train/run_state.h"
#include "models/train/training_step.h"

namespace graft {

/// Trains any model on any data set, with validation, checkpoints and logs. It prints nothing.
///
///     auto loss = [&](const Inputs& in, Mode mode) { return cross_entropy(model(in["x"], mode), in["y"]); };
///     Trainer trainer(g, loss, AdamW::Options{.lr = 1e-3});
///     trainer.fit(train, {.epochs = 5, .valid = held_out, .out = "runs/a"});
class Trainer {
 public:
  Trainer(Graph graph, LossFunction loss, OptimizerSpec optimizer)
      : graph_(std::move(graph)), loss_(std::move(loss)), optimizer_(std::move(optimizer)) {}

  /// Leaves the weights of the last step in the graph. Throws if ten steps in a row have gradients that are
  /// not finite, or if the weights of the last step give a loss that is not.
  ///
  /// The first call builds the loss, which fixes the fields. A later call resumes, or starts another run from
  /// the weights and the optimizer state as they are. Freezing takes effect from the next step on.
  FitResult fit(DatasetRef train, const FitOptions& options = {});

 private:
  Graph graph_;
  LossFunction loss_;
  OptimizerSpec optimizer_;
  std::optional<TrainingStep> step_;
  std::optional<Evaluator> evaluator_;
  MoveMark moves_;
};

}  // namespace graft
