#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "models/families/setting_value.h"

namespace graft {

struct Family;

using OwnSettings = std::map<std::string, SettingValue>;

/// All that is needed to build a model of a family again. A size that is 0 or empty takes the family's
/// default. Each family's file, and docs/models.md, says which of these it has and what they mean to it.
struct ModelSettings {
  // Far above real use, and low enough that a damaged file cannot make sizes overflow or building go on for
  // hours.
  static constexpr int64_t max_size = (int64_t{1} << 29) - 1;
  static constexpr int64_t max_layers = 1024;

  /// The family's name.
  std::string kind;
  /// One sample's sizes, such as channels, height and width. Models of text ignore it.
  std::vector<int64_t> input;
  /// Classes, regression targets, or the size of the vocabulary. A model with a trunk may have 0, and then
  /// has no head.
  int64_t outputs = 0;

  std::vector<int64_t> hidden;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t width = 0;
  /// The tokens in a window to train on. See `Family::context_is_limit`.
  int64_t context = 0;
  double dropout = 0;
  /// Above 0, the model gets low-rank adapters, and only they are trained.
  int64_t lora_rank = 0;
  /// Adapters are scaled by `lora_alpha / lora_rank`. 0 stands for the rank, and so for a scale of 1.
  double lora_alpha = 0;
  /// Globs of the linear layers that get adapters, such as "q_proj" or "*.mlp.*". By default, all but the
  /// head.
  std::vector<std::string> lora_on;
  /// Whether the output layer has a weight of its own, and not the embedding's.
  bool untied_head = false;
  /// The settings that only this family has, as in `.own = {{"blocks", 3}}`.
  OwnSettings own;

  bool operator==(const ModelSettings&) const = default;

  /// Those of the model that merging the adapters gives.
  ModelSettings without_adapters() const;

  // These three throw if there is no such family.

  const Family& family() const;
  /// Whether the family reads tokens and predicts the next ones.
  bool is_language_model() const;
  /// With the defaults filled in. Throws if a setting is out of range, or has no meaning for the family.
  ModelSettings completed() const;

  /// For a family's `check`: throws unless this setting of its own is one of these words.
  void require_one_of(const std::string& name, const std::vector<std::string>& allowed) const;

  /// For a checkpoint. The keys are the members' names, but "model" for `kind`, and "own.NAME" for `own`.
  std::map<std::string, std::string> to_map() const;
  /// Ignores other keys, and leaves a member at 0 if its key is missing. Throws if a value is malformed.
  static ModelSettings from_map(const std::map<std::string, std::string>& map);
};

}  // namespace graft
