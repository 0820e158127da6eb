#include "framework/io/save.h"

#include <deque>

#include "framework/io/checkpoint.h"
#include "framework/io/safetensors.h"
#include "framework/io/torch_names.h"
#include "framework/io/training_state.h"
#include "framework/tensor/open_shape.h"

namespace graft {
namespace {

template <class Entry>
std::vector<Entry> entries_for(std::span<const Tensor> tensors) {
  std::vector<Entry> entries;
  for (const Tensor& tensor : tensors) {
    const TensorInfo info{tensor.name(), tensor.type(), tensor.dims(),
                          tensor.saved() == Saved::with_training};
    entries.push_back({info, tensor.bytes()});
  }
  return entries;
}

}  // namespace

std::vector<Tensor> model_tensors(const Graph& graph) {
  std::vector<Tensor> tensors = graph.stored();
  std::erase_if(tensors, [](const Tensor& tensor) { return tensor.saved() != Saved::with_model; });
  return tensors;
}

std::vector<Tensor> training_tensors(const Graph& graph) {
  std::vector<Tensor> tensors = graph.stored();
  std::erase_if(tensors, [](const Tensor& tensor) { return tensor.saved() == Saved::never; });
  return tensors;
}

void save(std::span<const Tensor> tensors, const std::string& path, const Metadata& metadata,
          const SaveOptions& options) {
  const auto entries = entries_for<TensorToSave>(tensors);
  if (is_safetensors_path(path)) {
    Settings settings = metadata.model;
    settings["format"] = "pt";
    write_safetensors(path, as_state_dict(entries, options.cells), settings);
  } else {
    write_checkpoint(path, metadata, entries);
  }
}

void save(const Graph& graph, const std::string& path, const Metadata& metadata, const SaveOptions& options) {
  save(model_tensors(graph), path, metadata, options);
}

LoadReport load(std::span<const Tensor> tensors, TensorFile& file, const LoadOptions& options) {
  for (const Tensor& tensor : tensors) {
    const TensorInfo* stored = file.find_for(tensor.name());
    if (stored != nullptr && is_fwd_root(tensor))
      suggest_sizes(tensor, {stored->dims.begin(), stored->dims.end()});
  }
  require_same_order(tensors, file);

  std::vector<Tensor> held;
  std::vector<Tensor> newer;
  for (const Tensor& tensor : tensors) (is_newer_than(file, tensor) ? newer : held).push_back(tensor);
  std::vector<TensorToLoad> targets = entries_for<TensorToLoad>(held);
  std::deque<std::vector<std::byte>> set_aside;
  for (size_t i = 0; i < held.size(); ++i) {
    if (is_identity(held[i])) targets[i].bytes = set_aside.emplace_back(targets[i].bytes.size());
  }
  LoadReport report = file.load(targets, options);
  for (const Tensor& tensor : newer) migrate(tensor, file);
  return report;
}

LoadReport load(std::span<const Tensor> tensors, const std::string& path, const LoadOptions& options) {
  return load(tensors, *open_model_file(path).tensors, options);
}

LoadReport load(const Graph& graph, const std::string& path, const LoadOptions& options) {
  return load(model_tensors(graph), path, options);
}

}  // namespace graft
