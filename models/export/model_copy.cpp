#include "models/export/model_copy.h"

#include "framework/io/save.h"
#include "framework/tensor/detail/stored_memory.h"
#include "framework/tensor/open_shape.h"

namespace graft {
namespace {

std::unique_ptr<Model> copy_with(const ModelSettings& settings, const Model& model) {
  std::unique_ptr<Model> copy = make_model(Graph().scope(), settings);
  for (const Tensor& tensor : model_tensors(copy->graph())) {
    const Tensor original = model.graph().find(tensor.name());
    suggest_sizes(tensor, original.sizes());  // A layer may leave its inputs to be inferred.
    const detail::StoredValues values = detail::stored_values(original);
    detail::overwrite(tensor, values.type, values.bytes);
  }
  return copy;
}

}  // namespace

std::unique_ptr<Model> copy_of(const Model& model) { return copy_with(model.settings(), model); }

std::unique_ptr<Model> plain_copy(const Model& model) {
  model.merge_adapters();
  return copy_with(model.settings().without_adapters(), model);
}

}  // namespace graft
