#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/families/settings.h"
#include "models/layers/rotary.h"

namespace graft {

/// The settings of a model of the family `llama`, by their meaning.
struct LlamaSettings {
  /// Of complete settings.
  explicit LlamaSettings(const ModelSettings& settings);

  /// "llama", "mistral", "qwen2" or "qwen3", as `model_type` in config.json.
  std::string variant;
  int64_t width;
  int64_t heads;
  /// Of keys and values. Each serves heads / kv_heads of the queries' heads.
  int64_t kv_heads;
  int64_t head_width;
  int64_t mlp_width;
  double norm_epsilon;
  /// Of the attention weights.
  double dropout;

  bool output_bias;  ///< Of the attention's last projection.
  bool qkv_bias;     ///< Of its other three.
  bool mlp_bias;
  /// Whether each head's queries and keys are normalised before they are turned.
  bool qk_norm;

  Rotary rotary;
  /// For each layer, how many of the last tokens it attends to, or 0 for all.
  std::vector<int64_t> windows;
};

}  // namespace graft
