#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "framework/io/gguf_type.h"
#include "models/train/trained_model.h"

namespace graft {

struct GgufOptions {
  /// Of the matrices. Vectors stay f32, and under q8_0 a matrix whose rows are no multiple of 32 is f16.
  GgufType type = GgufType::f16;
  /// The most tokens that the file is meant for. 0 stands for the model's own limit.
  int64_t context = 0;
};

/// Writes a language model for llama.cpp and Ollama, with its tokenizer and chat template. LoRA adapters are
/// merged into this model's own weights first. Throws, and leaves the path as it was, if llama.cpp would
/// compute something else.
///
/// Returns notes for the user: the kinds of text that llama.cpp will tokenize or end differently.
std::vector<std::string> export_gguf(const TrainedModel& trained, const std::string& path,
                                     const GgufOptions& options = {});

}  // namespace graft
