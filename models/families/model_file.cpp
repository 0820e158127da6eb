#include "models/families/model_file.h"

#include "framework/io/checkpoint.h"
#include "framework/io/safetensors.h"
#include "framework/io/save.h"
#include "models/families/folders/model_folder.h"

namespace graft {

ModelFile open_model_file(const std::string& path) {
  if (is_model_folder(path)) return open_model_folder(path);
  if (is_safetensors_path(path)) {
    auto file = std::make_unique<Safetensors>(path);
    const Metadata metadata{.model = file->metadata()};
    return {.tensors = std::move(file), .metadata = metadata};
  }
  auto file = std::make_unique<Checkpoint>(path);
  const Metadata metadata = file->metadata();
  return {.tensors = std::move(file), .metadata = metadata};
}

LoadReport load(std::span<const Tensor> tensors, const std::string& path, const LoadOptions& options) {
  return load(tensors, *open_model_file(path).tensors, options);
}

LoadReport load(const Graph& graph, const std::string& path, const LoadOptions& options) {
  return load(model_tensors(graph), path, options);
}

}  // namespace graft
