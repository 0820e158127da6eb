#pragma once

#include <string>
#include <vector>

#include "framework/io/images/image_file.h"
#include "models/data/predictions.h"
#include "models/train/trained_model.h"

namespace graft {

/// Predicts the class of one photo at a time.
///
///     PhotoClassifier flowers("runs/flowers/best.ckpt");
///     const Prediction flower = flowers.predict(ImageFile("rose.jpg"));
///
/// It keeps what it has compiled, so make one and use it often, from one thread at a time.
class PhotoClassifier {
 public:
  /// As `TrainedModel`. Throws unless the model takes photos and has a head.
  explicit PhotoClassifier(const std::string& path, GraphOptions options = {},
                           const std::string& adapter = "");

  /// In the order of `Prediction::scores`. Empty if the classes have only numbers.
  const std::vector<std::string>& class_names() const { return trained_.preprocessing().class_names; }

  Prediction predict(const ImageFile& photo) { return prediction_for(image_inputs(steps_, photo)); }
  Prediction predict(const Image& photo) { return prediction_for(image_inputs(steps_, photo)); }

 private:
  Prediction prediction_for(const std::vector<float>& inputs);

  TrainedModel trained_;
  ImageSteps steps_;
  Tensor input_;
  Tensor outputs_;
  Routine routine_;
};

}  // namespace graft
