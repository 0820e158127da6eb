#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace graft {

using Settings = std::map<std::string, std::string>;

/// How data become a model's inputs, as bytes that a checkpoint carries and does not look into. The
/// `Preprocessing` of models/data/preprocessing.h converts to this, and `preprocessing_of` reads it back.
struct EncodedPreprocessing {
  std::string bytes;
  /// The oldest checkpoint format whose readers understand these bytes.
  uint32_t format_version = 1;

  bool operator==(const EncodedPreprocessing&) const = default;
};

/// Where a training run stands.
struct Progress {
  int64_t step = 0;
  int64_t epoch = 0;
  int64_t position = 0;  ///< The samples of this epoch that have been trained on.
  uint64_t seed = 0;
  uint64_t data_fingerprint = 0;
  std::optional<double> best_validation;
  int64_t validations_since_best = 0;
  double seconds = 0;
  std::map<std::string, double> figures;  ///< Any other numbers to carry over, such as a running loss.

  bool operator==(const Progress&) const = default;
};

/// What a checkpoint holds beside its tensors.
struct Metadata {
  Settings model;
  std::optional<EncodedPreprocessing> preprocessing;
  Settings training;
  Progress progress;

  bool operator==(const Metadata&) const = default;
};

}  // namespace graft
