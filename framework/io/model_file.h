#pragma once

#include <memory>
#include <string>

#include "framework/io/folder_files.h"
#include "framework/io/metadata.h"
#include "framework/io/tensor_file.h"

namespace graft {

/// Stored weights, and what their file says about them.
struct ModelFile {
  std::unique_ptr<TensorFile> tensors;
  Metadata metadata;
};

/// Opens and checks a Hugging Face model folder, a file whose name ends in ".safetensors", or a checkpoint.
/// The metadata of a safetensors file become the model's settings.
ModelFile open_model_file(const std::string& path);

/// Reads a folder's config.json and safetensors files as the settings and tensors of a family. Only the
/// families know what these mean, so models/families/folders defines this function.
ModelFile open_model_folder(const std::string& folder);

bool is_safetensors_path(const std::string& path);

}  // namespace graft
