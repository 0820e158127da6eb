#include "models/families/load_weights.h"

#include <algorithm>
#include <string>

#include "framework/io/save.h"
#include "framework/io/tensor_selection.h"

namespace graft {
namespace {

bool is_of_layer(const Tensor& tensor, const Linear* layer) {
  return layer != nullptr && tensor.name().starts_with(layer->name() + '.');
}

// A file, less the tensors of a head that are not wanted.
TensorSelection without_other_heads(TensorFile& file, const Model& model, const std::vector<Tensor>& wanted) {
  TensorSelection selection(file.name());
  for (const TensorInfo& stored : file.tensors()) {
    const auto is_it = [&](const Tensor& tensor) { return tensor.name() == stored.name; };
    if (!model.is_in_head(stored.name) || std::ranges::any_of(wanted, is_it))
      selection.add_as(stored.name, file, stored);
  }
  return selection;
}

}  // namespace

std::vector<Tensor> tensors_to_load(const Model& model, const TensorFile& file,
                                    const WeightOptions& options) {
  const auto starts_afresh = [&](const Tensor& tensor) {
    if (options.new_head && is_of_layer(tensor, model.output_layer())) return true;
    if (file.find(tensor.name()) != nullptr) return false;
    if (is_adapter(tensor)) return options.new_adapters;
    return is_of_layer(tensor, model.spare_layer()) || (options.new_head && model.is_in_head(tensor.name()));
  };
  std::vector<Tensor> tensors = model_tensors(model.graph());
  std::erase_if(tensors, starts_afresh);
  return tensors;
}

LoadReport load_weights(const Model& model, TensorFile& file, const WeightOptions& options) {
  const std::vector<Tensor> tensors = tensors_to_load(model, file, options);
  if (!model.has_trunk()) return load(tensors, file, options.allowed);
  TensorSelection wanted = without_other_heads(file, model, tensors);
  return load(tensors, wanted, options.allowed);
}

}  // namespace graft
