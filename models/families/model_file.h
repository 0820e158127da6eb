#pragma once

#include <memory>
#include <string>

#include "framework/io/folder_files.h"
#include "framework/io/metadata.h"
#include "framework/io/tensor_file.h"
#include "framework/tensor/graph.h"

namespace graft {

/// Stored weights, and what their file says about them.
struct ModelFile {
  std::unique_ptr<TensorFile> tensors;
  Metadata metadata;
};

/// Opens and checks a Hugging Face model folder, a file whose name ends in ".safetensors", or a checkpoint.
/// The metadata of a safetensors file become the model's settings.
ModelFile open_model_file(const std::string& path);

/// Loads the model's parameters and state from anything that `open_model_file` reads, and passes over a
/// checkpoint's training state. It loads all or nothing: any difference that `options` does not allow throws
/// an error that lists them all. A parameter that nothing uses yet takes its open sizes from the file.
LoadReport load(const Graph& graph, const std::string& path, const LoadOptions& options = {});
/// The same for a choice of tensors.
LoadReport load(std::span<const Tensor> tensors, const std::string& path, const LoadOptions& options = {});

}  // namespace graft
