#include "models/families/load_weights.h"

#include <algorithm>
#include <string>

#include "framework/io/save.h"

namespace graft {
namespace {

bool is_of_layer(const Tensor& tensor, const Linear* layer) {
  return layer != nullptr && tensor.name().starts_with(layer->name() + '.');
}

// A file, less the tensors of a head that are not wanted.
class WithoutOtherHeads final : public TensorFile {
 public:
  WithoutOtherHeads(TensorFile& file, const Model& model, const std::vector<Tensor>& wanted)
      : TensorFile(file.name()), file_(file) {
    for (const TensorInfo& stored : file.tensors()) {
      const auto is_it = [&](const Tensor& tensor) { return tensor.name() == stored.name; };
      if (!model.is_in_head(stored.name) || std::ranges::any_of(wanted, is_it)) add(stored);
    }
  }

 private:
  void read_tensor(size_t index, ElementType /*type*/, std::span<std::byte> bytes) override {
    file_.read(tensors()[index].name, bytes);
  }

  TensorFile& file_;
};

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
  WithoutOtherHeads wanted(file, model, tensors);
  return load(tensors, wanted, options.allowed);
}

}  // namespace graft
