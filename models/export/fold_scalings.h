#pragma once

#include "models/data/preprocessing.h"
#include "models/families/model.h"

namespace graft {

/// Whether these data have scalings that exported weights take in: those of .npy rows, and of values to
/// regress that came from no table.
bool has_scalings_to_fold(const Preprocessing& data);

/// Changes the model's input layer and output layer, so that it takes and gives what the files hold:
///
///     w (x - mean) / deviation + b     =>     (w / deviation) x + (b - w mean / deviation)
///     (w h + b) deviation + mean       =>     (w deviation) h + (b deviation + mean)
///
/// Throws if it lacks a layer that this needs.
void fold_scalings(const Model& model, const Preprocessing& data);

}  // namespace graft
