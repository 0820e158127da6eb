#pragma once

#include "models/train/trained_model.h"

namespace graft {

/// Writes a trained model as ONNX, with its preprocessing: the input "x" holds what the user's files hold,
/// and the output is "logits", or "prediction" in the target's own units. docs/interop.md has the layouts.
/// LoRA adapters are merged into this model's own weights first.
void export_onnx(const TrainedModel& trained, const std::string& path);

/// Saves the weights as `save_merged` does. The scalings of .npy data are folded into the model's
/// `input_layer` and `output_layer`, so the weights take and give what those files hold. Throws if it lacks
/// one that is needed.
void export_weights(const TrainedModel& trained, const std::string& path);

/// Writes the LoRA adapters as a PEFT folder, with `save_adapter`. Throws if the run also trained what
/// adapters cannot hold, as a new head.
void export_adapter(const TrainedModel& trained, const std::string& folder);

}  // namespace graft
