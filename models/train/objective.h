#pragma once

#include <map>

#include "models/train/inputs.h"
#include "ops/mode.h"

namespace graft {

/// What a model makes of one batch. A loss alone converts to it.
struct Objective {
  Objective(Tensor batch_loss) : loss(std::move(batch_loss)) {}

  /// A scalar. Validation, accumulation and ranks add up each of its sums and means with its own count.
  Tensor loss;
  /// What it is the mean over, where its operators do not say: see `GradientAccumulator::add`.
  Tensor count;
  /// Scalar sums over the batch, which validation adds up and divides by the whole `count`. The number of
  /// right answers so becomes an accuracy. Without a count, one that counts a cross-entropy's labels is
  /// divided by those that are not ignored, and any other by the samples. A mean is not divided again.
  std::map<std::string, Tensor> totals;
  /// Multiplies the loss where it is reported, and not where it is minimised: for standardised targets.
  double unit = 1;
};

/// Builds the model's loss. It is called once for training and once for validation, and not at each step.
using LossFunction = std::function<Objective(const Inputs&, Mode)>;

/// Calls the function, and throws unless all that it returns are scalars.
Objective build_objective(const LossFunction& loss, const Inputs& inputs, Mode mode);

}  // namespace graft
