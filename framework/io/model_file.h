#pragma once

#include <memory>
#include <string>

#include "framework/io/metadata.h"
#include "framework/io/tensor_file.h"

namespace graft {

/// Stored weights, and what their file says about them.
struct ModelFile {
  std::unique_ptr<TensorFile> tensors;
  Metadata metadata;
};

/// Opens and checks a Hugging Face GPT-2 folder, a file whose name ends in ".safetensors", or a checkpoint.
/// The metadata of a safetensors file become the model's settings.
ModelFile open_model_file(const std::string& path);

bool is_model_folder(const std::string& path);
bool is_safetensors_path(const std::string& path);

}  // namespace graft
