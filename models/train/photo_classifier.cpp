#include "models/train/photo_classifier.h"

#include <utility>

#include "framework/io/file_error.h"

namespace graft {
namespace {

ImageSteps steps_of_classifier(const Preprocessing& model, const std::string& path) {
  if (!model.images) throw file_error(path, "does not say how it takes photos");
  if (model.task == Task::embed)
    throw file_error(path, "has no head; embed with it, or train a head on it first");
  return *model.images;
}

Tensor one_photo(const Graph& graph, ImageSize size) {
  return graph.input("photo", {.batch = {1}, .output = {Image::channels, size.height, size.width}});
}

}  // namespace

PhotoClassifier::PhotoClassifier(const std::string& path, GraphOptions options, const std::string& adapter)
    : trained_(path, std::move(options), adapter),
      steps_(steps_of_classifier(trained_.preprocessing(), path)),
      input_(one_photo(trained_.model().graph(), steps_.size)),
      outputs_(trained_.model()(input_, Mode::eval)),
      routine_(trained_.model().graph().compile(outputs_)) {}

Prediction PhotoClassifier::prediction_for(const std::vector<float>& inputs) {
  routine_.run({{input_, inputs}});
  return prediction_of(trained_.preprocessing(), routine_.floats(outputs_));
}

}  // namespace graft
