#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/data/encoder_texts/text_reader.h"
#include "models/data/predictions.h"
#include "models/train/batched_forward.h"
#include "models/train/trained_model.h"

namespace graft {

/// Predicts the class, or the value, of strings. The model is a text encoder with a head.
///
///     TextClassifier router("runs/tickets/best.ckpt");
///     const Prediction team = router.predict("My card has not arrived");
///
/// It keeps what it has compiled, so make one and use it often, from one thread at a time.
class TextClassifier {
 public:
  /// As `TrainedModel`. Throws if the model is of another kind.
  explicit TextClassifier(const std::string& path, GraphOptions options = {},
                          const std::string& adapter = "");

  /// In the order of `Prediction::scores`. Empty for a regression, or if the classes have only numbers.
  const std::vector<std::string>& class_names() const { return trained_.preprocessing().class_names; }

  // A text is UTF-8, and is cut to the model's length.

  Prediction predict(std::string_view words);
  /// For a model of pairs, such as a query and a passage.
  Prediction predict(std::string_view first, std::string_view second);
  /// Many at once, which is faster. `seconds` is empty, or makes a pair of each text.
  std::vector<Prediction> predict_each(std::span<const std::string> texts,
                                       std::span<const std::string> seconds = {});

 private:
  std::vector<Prediction> predictions_for(std::span<const std::string_view> texts,
                                          std::span<const std::string_view> seconds);

  TrainedModel trained_;
  TextReader reader_;
  BatchedForward forward_;
};

}  // namespace graft
