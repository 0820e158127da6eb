#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "models/families/folders/folder_format.h"
#include "models/families/gguf_layout.h"
#include "models/families/model.h"
#include "models/families/training_defaults.h"
#include "optim/option_checks.h"

namespace graft {

/// What one sample of a data set is.
enum class SampleKind : uint8_t {
  numbers,  ///< Of any shape, such as a table's row. A family that takes these takes images too.
  images,   ///< [channels, height, width].
  tokens,   ///< A window of a text. A family that takes these builds a `LanguageModel`.
  texts,    ///< A whole text, or a pair. A family that takes these builds a `TextEncoder`.
};

/// Whether such samples are ids of tokens, of any length.
constexpr bool holds_ids(SampleKind samples) {
  return samples == SampleKind::tokens || samples == SampleKind::texts;
}

/// Which settings a family has, and their defaults. To give it any other is an error.
struct SettingDefaults {
  std::vector<int64_t> hidden;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t width = 0;
  /// A family that takes tokens or texts needs one.
  int64_t context = 0;
  /// Settings for which `ModelSettings` has no member. A default also fixes its setting's type.
  OwnSettings own;
};

/// An architecture, and all that the rest of Graft needs to know of it. No other code tells families apart
/// by their names. Only `name` and `build` must be given.
struct Family {
  /// The `kind` of its settings: a lower-case letter, and then such letters, digits, '-' and '_'.
  std::string name;
  SampleKind takes = SampleKind::numbers;
  SettingDefaults defaults;

  /// Whether `context` is the most tokens that its weights can read, and not just a length to train on.
  bool context_is_limit = false;
  /// Whether its images may have another height and width than `input` says.
  bool takes_any_size = false;
  /// Whether it has the setting `untied_head`.
  bool can_untie_head = false;
  /// Whether a `Job`'s weight decay spares vectors, such as biases and the weights of norms.
  bool decays_only_matrices = false;
  /// Whether its models use the `Packing` of `LanguageModel::forward_packed` or of `TextInputs`. A `Job` then
  /// packs batches where that pays.
  bool packs_tokens = false;

  /// For models that are a trunk and a head: the scopes of the layers that follow the trunk in any of them,
  /// such as "classifier". Such a family also builds models with 0 `outputs`. See `Model::features`.
  std::vector<std::string> head_layers;

  /// Fills in settings that follow from others. `all` is `asked` with the defaults, and is not checked yet.
  std::function<void(const ModelSettings& asked, ModelSettings& all)> derive;
  /// Refuses settings that make no model. They are complete, and their sizes are in range.
  std::function<void(const ModelSettings& settings, const OptionChecks& checks)> check;
  /// Declares a model's parameters in the scope. Usually `construct<TheModel>`.
  std::function<std::unique_ptr<Model>(const Scope& scope, const ModelSettings& settings)> build;
  std::function<TrainingDefaults(const TrainingCase&)> training;

  /// How Hugging Face model folders hold it, if they do.
  FolderFormat folder;
  /// How llama.cpp runs it, if it does. Throws at settings with which llama.cpp would compute something else.
  std::function<GgufLayout(const ModelSettings& settings)> gguf;

  bool has_trunk() const { return !head_layers.empty(); }
};

template <class TheModel>
std::unique_ptr<Model> construct(const Scope& scope, const ModelSettings& settings) {
  return std::make_unique<TheModel>(scope, settings);
}

// The families of a process are Graft's own, and then those that it has registered. None is ever changed or
// removed, so references to them stay valid. Any thread may call these functions, before `main` too.

/// Adds a family to those that `make_model`, `Job` and `TrainedModel` know. Throws if its name is taken or
/// malformed, or if it lacks something that it needs. The result, never null, can initialise a static
/// variable.
const Family* register_family(Family family);

/// Null if there is none of this name.
const Family* find_family(std::string_view name);
/// Throws if there is none of this name, and lists those that there are.
const Family& family_named(std::string_view name);
/// The one that such data get if no family is named. Throws for texts, which need a pretrained model.
const Family& default_family(SampleKind samples);

std::vector<const Family*> all_families();
/// Their names.
std::vector<std::string> model_kinds();

}  // namespace graft
