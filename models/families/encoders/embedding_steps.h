#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/families/settings.h"

namespace graft::families {

struct DenseStep {
  int64_t outputs = 0;
  std::string activation;
  bool bias = true;
};

/// How an encoder without a head makes one embedding of its tokens' states, in this order. As own settings:
///
///     pooling = "cls+mean", dense = "512:tanh+128:identity:no_bias", normalize = true, truncate_to = 64
struct EmbeddingSteps {
  /// Some of the `pooling_modes`. Their results are joined end to end.
  std::vector<std::string> pooling{"mean"};
  std::vector<DenseStep> dense;
  /// To length 1.
  bool normalize = false;
  /// Above 0, only so many of the first numbers are kept.
  int64_t truncate_to = 0;

  /// Refuses malformed settings.
  static EmbeddingSteps of(const ModelSettings& settings);
  OwnSettings as_settings() const;

  /// Of what dense step number `step` reads. Past the last one, of what that gives.
  int64_t width_before(size_t step, int64_t state_width) const;
};

}  // namespace graft::families
