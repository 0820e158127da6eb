#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace graft {

/// All that is needed to build a ready model again. A size that is 0 or empty takes its kind's default:
///
///     kind       hidden     layers  heads  width                        context
///     mlp        256, 128
///     cnn        128                       32 (conv1's channels)
///     resnet20                             16 (the first channels)
///     lstm, gru  256        1              64 (the embedding)           64
///     gpt                   4       4      128                          64
struct ModelSettings {
  std::string kind;
  /// One sample's sizes: any for `mlp`, and channels, height, width for `cnn` and `resnet20`. Language models
  /// take tokens, and ignore it.
  std::vector<int64_t> input;
  int64_t outputs = 0;          ///< Classes, regression targets, or the size of the vocabulary.
  std::vector<int64_t> hidden;  ///< For `lstm` and `gru`, one size for all layers or one for each.
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t width = 0;
  int64_t context =
      0;  ///< The longest sequence for `gpt`. For `lstm` and `gru`, only the length to train on.
  double dropout = 0;
  int64_t lora_rank =
      0;  ///< For `gpt`: above 0, only low-rank adapters on the blocks' projections are trained.
  bool untied_head =
      false;  ///< For `gpt`: the output layer has a weight of its own, and not the embedding's.

  bool operator==(const ModelSettings&) const = default;

  /// Whether the kind reads tokens and predicts the next ones. Throws if there is no such kind.
  bool is_language_model() const;

  /// With the defaults filled in. Throws if a setting is out of range, or has no meaning for the kind.
  ModelSettings completed() const;

  /// For a checkpoint. The keys are the members' names, but for "model" in place of `kind`.
  std::map<std::string, std::string> to_map() const;
  /// Ignores other keys, and leaves a member at 0 if its key is missing. Throws if a value is malformed.
  static ModelSettings from_map(const std::map<std::string, std::string>& map);
};

/// "mlp", "cnn", "resnet20", "lstm", "gru", "gpt".
std::vector<std::string> model_kinds();

}  // namespace graft
