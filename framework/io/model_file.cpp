#include "framework/io/model_file.h"

#include "framework/io/checkpoint.h"
#include "framework/io/safetensors.h"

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

bool is_safetensors_path(const std::string& path) { return path.ends_with(".safetensors"); }

}  // namespace graft
