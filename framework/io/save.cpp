#include "framework/io/save.h"

#include <utility>

#include "framework/io/checkpoint.h"
#include "framework/io/safetensors.h"
#include "framework/io/torch_names.h"
#include "framework/io/training_state.h"
#include "framework/tensor/detail/stored_memory.h"
#include "framework/tensor/open_shape.h"

namespace graft {
namespace {

TensorInfo info_of(const Tensor& tensor) {
  return {.name = tensor.name(),
          .type = tensor.type(),
          .dims = tensor.dims(),
          .is_training_state = tensor.saved() == Saved::with_training};
}

// A tensor that nothing has consumed yet may still have open sizes.
void take_sizes_from(const TensorFile& file, std::span<const Tensor> tensors) {
  for (const Tensor& tensor : tensors) {
    const TensorInfo* stored = file.find_for(tensor.name());
    if (stored != nullptr && is_fwd_root(tensor))
      suggest_sizes(tensor, {stored->dims.begin(), stored->dims.end()});
  }
}

// A frozen parameter takes narrow floats as they are.
TensorToLoad to_load(const Tensor& tensor, const TensorInfo& stored) {
  const detail::StoredValues memory = detail::values_to_overwrite(tensor, stored.stored_type());
  TensorToLoad target{.info = info_of(tensor), .bytes = memory.bytes};
  target.info.type = memory.type;
  return target;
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

TensorToSave to_save(const Tensor& tensor, std::string name) {
  const detail::StoredValues values = detail::stored_values(tensor);
  TensorToSave entry{.info = info_of(tensor), .bytes = values.bytes};
  entry.info.name = std::move(name);
  if (values.type != tensor.type()) entry.held_as = values.type;
  return entry;
}

void save(std::span<const Tensor> tensors, const std::string& path, const Metadata& metadata,
          const SaveOptions& options) {
  std::vector<TensorToSave> entries;
  for (const Tensor& tensor : tensors) entries.push_back(to_save(tensor, tensor.name()));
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

  // First, so that a refused load allocates nothing, and what is left out still gets its initializer.
  std::vector<TensorInfo> infos;
  for (const Tensor& tensor : expected) infos.push_back(info_of(tensor));
  LoadReport report = file.compare(infos, options);

  std::vector<TensorToLoad> targets;
  for (const Tensor& tensor : expected) {
    // An identity must be in the file like any tensor, but keeps its value.
    if (report.left_out(tensor.name()) || is_identity(tensor)) continue;
    targets.push_back(to_load(tensor, *file.find_for(tensor.name())));
  }
  const int threads = tensors.empty() ? 1 : tensors.front().graph().options().threads;
  file.load(targets, {.allow_extra = true}, threads);
  for (const Tensor& tensor : newer) migrate(tensor, file);
  return report;
}

}  // namespace graft
