#include "models/train/text_classifier.h"

#include <utility>

#include "framework/io/file_error.h"
#include "models/train/task_loss.h"

namespace graft {
namespace {

TextReader reader_for_classifier(const TrainedModel& trained, const std::string& path) {
  const Preprocessing& model = trained.preprocessing();
  if (model.task == Task::embed) throw file_error(path, "has no head to predict with; train one first");
  return {model, path, trained.model().graph().options().threads};
}

}  // namespace

TextClassifier::TextClassifier(const std::string& path, GraphOptions options, const std::string& adapter)
    : trained_(path, std::move(options), adapter),
      reader_(reader_for_classifier(trained_, path)),
      forward_(trained_.model(), reader_.dataset({})->fields(),
               [&](const Inputs& in) { return outputs_of(trained_.model(), in, Mode::eval); }) {}

Prediction TextClassifier::predict(std::string_view words) {
  return predictions_for({&words, 1}, {}).front();
}

Prediction TextClassifier::predict(std::string_view first, std::string_view second) {
  return predictions_for({&first, 1}, {&second, 1}).front();
}

std::vector<Prediction> TextClassifier::predict_each(std::span<const std::string> texts,
                                                     std::span<const std::string> seconds) {
  const std::vector<std::string_view> first_views(texts.begin(), texts.end());
  const std::vector<std::string_view> second_views(seconds.begin(), seconds.end());
  return predictions_for(first_views, second_views);
}

std::vector<Prediction> TextClassifier::predictions_for(std::span<const std::string_view> texts,
                                                        std::span<const std::string_view> seconds) {
  const Preprocessing& model = trained_.preprocessing();
  const bool gets_pairs = !seconds.empty();
  const bool was_trained_otherwise = model.tokenized && (model.tokenized->text.size() > 1) != gets_pairs;
  if (was_trained_otherwise && !texts.empty())
    throw Error(text("the model was trained on ", gets_pairs ? "single texts, not pairs" : "pairs of texts"));

  std::vector<Prediction> predictions;
  forward_.run(*reader_.dataset(texts, seconds), [&](std::span<const float> rows) {
    for (; !rows.empty(); rows = rows.subspan(model.outputs))
      predictions.push_back(prediction_of(model, rows.first(model.outputs)));
  });
  return predictions;
}

}  // namespace graft
