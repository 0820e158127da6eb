#include "models/export/fold_scalings.h"

#include <span>
#include <string_view>
#include <vector>

#include "optim/option_checks.h"

namespace graft {
namespace {

bool scales_inputs(const Preprocessing& data) { return !data.feature_scalings.empty(); }

bool scales_outputs(const Preprocessing& data) {
  if (data.task != Task::regress || !data.columns.empty()) return false;
  return !data.output_scalings.empty() || data.target_scaling != Scaling{};
}

/// A linear layer's numbers, in whichever order it stores them.
class LinearNumbers {
 public:
  explicit LinearNumbers(const Linear& layer)
      : weight_(layer.weight().floats()),
        bias_(layer.bias().floats()),
        is_transposed_(layer.is_transposed()) {}

  size_t outputs() const { return bias_.size(); }
  size_t inputs() const { return weight_.size() / outputs(); }

  float& bias(size_t output) const { return bias_[output]; }
  float& weight(size_t output, size_t input) const {
    return is_transposed_ ? weight_[input * outputs() + output] : weight_[output * inputs() + input];
  }

 private:
  std::span<float> weight_;
  std::span<float> bias_;
  bool is_transposed_;
};

LinearNumbers foldable(const OptionChecks& checks, const Linear* layer, std::string_view role) {
  if (layer != nullptr && layer->bias()) return LinearNumbers(*layer);
  checks.fail(
      text("the data's scaling cannot be folded into the weights, as the model has no ", role,
           " with a bias; export it as ONNX, or use save_merged for weights that work on scaled values"));
}

void fold_inputs(const LinearNumbers& layer, const std::vector<Scaling>& scalings) {
  for (size_t output = 0; output < layer.outputs(); ++output) {
    double shift = layer.bias(output);
    for (size_t input = 0; input < layer.inputs(); ++input) {
      float& factor = layer.weight(output, input);
      factor = static_cast<float>(factor / scalings[input].deviation);
      shift -= factor * scalings[input].mean;
    }
    layer.bias(output) = static_cast<float>(shift);
  }
}

void fold_outputs(const LinearNumbers& layer, const Preprocessing& data) {
  for (size_t output = 0; output < layer.outputs(); ++output) {
    const Scaling& scaling = data.output_scaling(output);
    for (size_t input = 0; input < layer.inputs(); ++input) {
      float& factor = layer.weight(output, input);
      factor = static_cast<float>(factor * scaling.deviation);
    }
    layer.bias(output) = static_cast<float>(scaling.undo(layer.bias(output)));
  }
}

}  // namespace

bool has_scalings_to_fold(const Preprocessing& data) { return scales_inputs(data) || scales_outputs(data); }

void fold_scalings(const Model& model, const Preprocessing& data) {
  const OptionChecks checks(model.settings().kind);
  if (scales_inputs(data)) {
    const LinearNumbers layer = foldable(checks, model.input_layer(), "input_layer");
    if (layer.inputs() != data.feature_scalings.size()) checks.fail("its input_layer does not fit its input");
    fold_inputs(layer, data.feature_scalings);
  }
  if (scales_outputs(data)) {
    const LinearNumbers layer = foldable(checks, model.output_layer(), "output_layer");
    if (layer.outputs() != static_cast<size_t>(data.outputs))
      checks.fail("its output_layer does not fit its outputs");
    fold_outputs(layer, data);
  }
}

}  // namespace graft
