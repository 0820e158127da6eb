#include <graft/io/checkpoint.h>
#include <graft/io/safetensors.h>
#include <graft/io/save.h>
#include <graft/io/torch_names.h>
#include <graft/tensor/open_shape.h>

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
  return file.load(entries_for<TensorToLoad>(tensors), options);
}

LoadReport load(const Graph& graph, const std::string& path, const LoadOptions& options) {
  return load(model_tensors(graph), *open_model_file(path).tensors, options);
}

}  // namespace graft
