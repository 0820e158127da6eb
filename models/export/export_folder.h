#pragma once

#include <string>

#include "models/train/trained_model.h"

namespace graft {

/// Writes a Hugging Face model folder, which `from_pretrained` and `TrainedModel` load: config.json, the
/// weights in f32, and the tokenizer's files. LoRA adapters are merged into this model's own weights first.
///
/// The folder is made if need be. Throws if it holds a model's files already, or if folders cannot hold the
/// family. A failure leaves the folder as it was.
void export_folder(const TrainedModel& trained, const std::string& folder);

}  // namespace graft
