#pragma once

#include <cstdint>

#include "models/data/dataset.h"
#include "models/families/model.h"

namespace graft {

/// Whether the model is a trunk with a head whose output layer is trained.
bool can_fit_head(const Model& model);

/// Some of the samples, chosen by the graph's seed: enough for `fit_head`, and so cheap beside an epoch of a
/// large data set.
SharedDataset samples_for_head(const Model& model, const SharedDataset& samples);

/// Starts a classifier's new head as a logistic regression on these "features" and their classes "y".
///
/// A random head takes epochs to learn, and its gradients meanwhile spoil the trunk. With this one, the
/// first step already starts from a good classifier.
void fit_head(const Model& model, const Dataset& features);

}  // namespace graft
