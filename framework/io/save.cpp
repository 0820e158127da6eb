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
    const TensorInfo info{.name = tensor.name(),
                          .type = tensor.type(),
                          .dims = tensor.dims(),
                          .is_training_state = tensor.saved() == Saved::with_training};
    entries.push_back({.info = info, .bytes = tensor.bytes()});
  }
  return entries;
}

// A tensor that nothing has consumed yet may still have open sizes.
void take_sizes_from(const TensorFile& file, std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    const TensorInfo* stored = file.find_for(tensor.name());
    if (stored != nullptr && is_fwd_root(tensor))
      suggest_sizes(tensor, {stored->dims.begin(), stored->dims.end()});
  }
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
  take_sizes_from(file, tensors);
  require_same_order(tensors, file);

  std::vector<Tensor> expected;
  std::vector<Tensor> newer;  // Than the Graft that wrote the file.
  for (const Tensor& tensor : tensors) {
    std::vector<Tensor>& group = is_newer_than(file, tensor) ? newer : expected;
    group.push_back(tensor);
  }

  // An identity must be in the file like any tensor, but keeps its value.
  std::vector<TensorToLoad> targets = entries_for<TensorToLoad>(expected);
  std::deque<std::vector<std::byte>> set_aside;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (is_identity(expected[i])) targets[i].bytes = set_aside.emplace_back(targets[i].bytes.size());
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
