#pragma once

#include <map>

#include "framework/io/array.h"
#include "models/train/inputs.h"
#include "ops/mode.h"

namespace graft {

/// Figures of a whole data set, by name: "loss", each of the objective's totals, and what it makes of the
/// rows that it collects.
using Scores = std::map<std::string, double>;

/// For each tensor that an objective collects, the rows of all batches and all ranks as one array. The
/// arrays' rows are in the same order, which need not be that of the data set.
using Collected = std::map<std::string, Array>;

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
  /// For figures that are no sum over batches, such as a search's recall: f32 or i32 tensors whose first axis
  /// is the samples, and whose rows validation keeps.
  std::map<std::string, Tensor> collected;
  /// Makes further scores of those rows, once all are there. One named "loss" replaces the batches'.
  std::function<Scores(const Collected&)> score_collected;
  /// Multiplies the loss where it is reported, and not where it is minimised: for standardised targets.
  double unit = 1;
};

/// Builds the model's loss. It is called once for training and once for validation, and not at each step.
using LossFunction = std::function<Objective(const Inputs&, Mode)>;

/// Calls the function, and throws unless the loss, its count and the totals are scalars.
Objective build_objective(const LossFunction& loss, const Inputs& inputs, Mode mode);

}  // namespace graft
