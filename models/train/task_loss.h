#pragma once

#include "models/data/preprocessing.h"
#include "models/families/model.h"
#include "models/train/objective.h"

namespace graft {

/// The model's logits, values or embeddings for the fields that `open_data` gives.
Tensor outputs_of(const Model& model, const Inputs& in, Mode mode);

/// The loss of a family's model on the fields that `open_data` gives: cross-entropy with "accuracy", over the
/// targets that are no padding, or the mean squared error, reported in the targets' own units. The model must
/// outlive the function. Labels are smoothed only in training.
LossFunction task_loss(const Model& model, const Preprocessing& preprocessing, double label_smoothing = 0);

}  // namespace graft
