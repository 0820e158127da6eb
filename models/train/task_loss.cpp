#include "models/train/task_loss.h"

#include "framework/tensor/op.h"
#include "models/data/token_windows.h"
#include "models/families/text_encoder.h"
#include "models/train/class_report.h"
#include "models/train/features.h"
#include "models/train/match_loss.h"
#include "ops/arithmetic.h"
#include "ops/loss.h"
#include "ops/reduce.h"

namespace graft {
namespace {

// Each output's deviation over the typical one. Empty unless several values are regressed.
std::vector<float> relative_deviations(const Preprocessing& data) {
  std::vector<float> ratios;
  for (const Scaling& scaling : data.output_scalings) {
    ratios.push_back(static_cast<float>(scaling.deviation / data.target_scaling.deviation));
  }
  return ratios;
}

// Its gradient is that of the standardised outputs, so that one in small units is learnt as well as one in
// large units. But its value is the error in the outputs' own units, over their typical variance.
Tensor regression_loss(const Tensor& outputs, const Tensor& y, const std::vector<float>& deviations) {
  Tensor standardised = mse(outputs, y);
  if (deviations.empty()) return standardised;
  const Tensor scale = y.graph().constant({.output = {deviations.size()}}, deviations);
  const Tensor scaled_y = y * scale;
  const Tensor value_alone = stop_gradient(mse(outputs * scale, scaled_y));
  const Tensor gradient_alone = standardised - stop_gradient(standardised);
  return gradient_alone + value_alone;
}

EmbeddedPairs embed_pairs(const TextEncoder& encoder, const Inputs& in, Mode mode) {
  return {.texts = encoder(text_inputs(in), mode),
          .matches = encoder(text_inputs(in, "match_"), mode),
          .text_ids = in["text_id"],
          .match_ids = in["match_id"]};
}

}  // namespace

Tensor outputs_of(const Model& model, const Inputs& in, Mode mode) {
  if (in.has("features")) return model.head(in["features"], mode);
  if (!in.has("mask")) return model(in["x"], mode);
  return as_text_encoder(model)(text_inputs(in), mode);
}

LossFunction task_loss(const Model& model, const Preprocessing& preprocessing, double label_smoothing) {
  const Task task = preprocessing.task;
  const double deviation = preprocessing.target_scaling.deviation;
  const std::vector<float> deviations = relative_deviations(preprocessing);
  return [&model, task, deviation, deviations, label_smoothing](const Inputs& in, Mode mode) {
    if (task == Task::embed) return match_objective(embed_pairs(as_text_encoder(model), in, mode), mode);
    const auto* language_model = dynamic_cast<const LanguageModel*>(&model);
    const bool lists_targets = language_model != nullptr && in.has("rows");
    const Tensor outputs = lists_targets
                               ? language_model->forward_packed(in["x"], in["rows"], in.packing(), mode)
                               : outputs_of(model, in, mode);
    const Tensor& y = in[lists_targets ? "rows_y" : "y"];
    const CrossEntropyOptions smoothed{.smoothing = mode == Mode::train ? label_smoothing : 0};
    const Tensor loss =
        task == Task::regress ? regression_loss(outputs, y, deviations) : cross_entropy(outputs, y, smoothed);

    Objective objective = loss.named("loss");
    objective.unit = deviation * deviation;
    if (task == Task::next_token) objective.count = sum(not_equal(y, padding_target));
    if (task != Task::regress && mode == Mode::eval) {
      const Tensor predictions = argmax(outputs);
      objective.totals["accuracy"] = sum(equal(predictions, y));
      if (task == Task::classify) collect_classes(objective, y, predictions);
    }
    return objective;
  };
}

}  // namespace graft
