#include "models/train/job_setup.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "framework/base/option_text.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "models/data/crop_and_flip.h"
#include "models/data/detail/sources.h"
#include "models/families/listing.h"
#include "models/train/model_checks.h"

namespace graft {
namespace {

// Other sizes show in the shapes of the weights, which the load compares. The number of heads does not.
void refuse_other_heads(const JobOptions& options, const ModelSettings& before) {
  const int64_t heads = options.model.heads;
  if (heads == 0 || before.heads == 0 || heads == before.heads || options.partial_init) return;
  throw file_error(options.init, "was trained with ", before.heads, " heads, not ", heads, "; leave out ",
                   option_text("heads"), ", or give ", option_text("partial_init"));
}

// Adapters that were trained at one scale would compute something else at another.
void refuse_other_adapters(const JobOptions& options, const ModelSettings& before) {
  if (before.lora_rank == 0 || options.partial_init) return;
  const std::string& file = options.adapter.empty() ? options.init : options.adapter;
  const auto require_same = [&](std::string_view setting, double asked, double trained) {
    if (asked == 0 || asked == trained) return;
    throw file_error(file, "has adapters that were trained with ", option_text(setting, text(trained)),
                     ", not ", asked, "; leave that out, or export the model to merge them");
  };
  const auto rank = static_cast<double>(before.lora_rank);
  require_same("lora_rank", static_cast<double>(options.model.lora_rank), rank);
  require_same("lora_alpha", options.model.lora_alpha, before.lora_alpha == 0 ? rank : before.lora_alpha);
}

// Of the model to start from, or else its family's default. 0 leaves the choice to the data.
int64_t usual_context(const ModelSettings& asked) {
  if (asked.context != 0 || asked.kind.empty()) return asked.context;
  return asked.family().defaults.context;
}

// A partial start fits all anew that it can. A tokenizer, and how a trunk takes its files, it cannot.
std::optional<Preprocessing> kept_by_partial_start(const Preprocessing& inherited, const ModelSettings& asked,
                                                   const DataOptions& data) {
  const SourceKind kind = source_kind(data.source);
  const bool has_trunk = !asked.kind.empty() && asked.family().has_trunk();
  if (has_trunk && kind != SourceKind::npy) return inherited.without_head();
  if (needs_tokenizer(kind, data)) return inherited;
  return data.preprocessing;
}

DataOptions training_data_options(const JobOptions& options, const ModelSettings& asked,
                                  const std::optional<Preprocessing>& inherited) {
  DataOptions wanted = options.data;
  wanted.purpose = Purpose::train;
  wanted.seed = options.graph.seed;
  wanted.threads = options.graph.threads;
  wanted.model = options.init;
  wanted.random_windows = options.shuffle;
  wanted.random_crops = augments(options);

  if (inherited)
    wanted.preprocessing =
        options.partial_init ? kept_by_partial_start(*inherited, asked, wanted) : inherited;
  // Weights that were trained on an array's values as they are must go on getting them so.
  const bool was_standardised = inherited && inherited->revision > 0;
  if (!options.init.empty() && !was_standardised) wanted.standardise = false;

  // A window's length comes from the first that has one: the model's options, the data's options, the
  // preprocessing, the model itself.
  if (options.model.context != 0) wanted.context = options.model.context;
  const int64_t usual = usual_context(asked);
  if (!wanted.context && !wanted.preprocessing && usual != 0) wanted.context = usual;
  return wanted;
}

SampleKind sample_kind_of(const Preprocessing& data) {
  if (data.task == Task::next_token) return SampleKind::tokens;
  if (data.is_for_text_encoder()) return SampleKind::texts;
  return data.input_dims.size() == 3 ? SampleKind::images : SampleKind::numbers;
}

void refuse_unreadable(const Family& family, const Preprocessing& data, const std::string& source) {
  const SampleKind samples = sample_kind_of(data);
  const std::vector<std::string> readers = families_reading(samples);
  if (std::ranges::count(readers, family.name) > 0) return;
  const std::string contents =
      holds_ids(samples) ? "text or token ids" : "samples of " + dims_text(data.input_dims);
  throw file_error(source, "holds ", contents, ", which ", family.name, " cannot read; choose ",
                   in_words(readers, "or"));
}

// [32, 32, 3] could be 32 channels of 32 by 3 pixels, but it hardly ever is.
void refuse_channels_last(const std::vector<int64_t>& image, const std::string& source) {
  constexpr int64_t most_channels = 4;
  const bool ends_in_channels = image[2] == 1 || image[2] == 3 || image[2] == 4;  // Grey, RGB or RGBA.
  const bool starts_with_pixels = image[0] > most_channels && image[1] > most_channels;
  if (!ends_in_channels || !starts_with_pixels) return;
  throw file_error(
      source, "holds images of ", dims_text(image),
      ", which seem to have their channels last; transpose them to NCHW, as x.transpose(0, 3, 1, 2) does");
}

}  // namespace

bool augments(const JobOptions& options) {
  if (options.augment) return *options.augment;
  const bool holds_photos = source_kind(options.data.source) == SourceKind::photos;
  return holds_photos && options.data.random_crops && !options.head_only;
}

ModelSettings asked_settings(const JobOptions& options, const Metadata& start) {
  const ModelSettings before = ModelSettings::from_map(start.model);
  const bool asks_for_another_kind = !options.model.kind.empty() && options.model.kind != before.kind;
  if (before.kind.empty() || asks_for_another_kind) return options.model;
  require_known_family(before.kind, options.init);
  refuse_other_heads(options, before);
  refuse_other_adapters(options, before);

  Settings merged = options.model.to_map();
  merged.insert(start.model.begin(), start.model.end());  // This adds only what the options leave out.
  ModelSettings settings = ModelSettings::from_map(merged);
  // A folder's dropout is what its makers recommend. A checkpoint's was only a part of that run's recipe,
  // unless it has a trunk, which came from a folder.
  const bool has_own_dropout = is_model_folder(options.init) || settings.family().has_trunk();
  if (!options.inherit_dropout || !has_own_dropout) settings.dropout = options.model.dropout;
  // The weights keep all their positions. A shorter context only shortens the windows.
  if (settings.family().context_is_limit) settings.context = before.context;
  return settings;
}

Data open_training_data(const JobOptions& options, const ModelSettings& asked,
                        const std::optional<Preprocessing>& inherited) {
  Data data = open_data(training_data_options(options, asked, inherited));
  Preprocessing& fitted = data.preprocessing;

  // Token ids need not reach the end of the model's vocabulary.
  const bool holds_token_ids = fitted.task == Task::next_token && fitted.vocabulary.empty();
  if (holds_token_ids && !options.partial_init) fitted.outputs = std::max(fitted.outputs, asked.outputs);

  if (augments(options) && !data.uncropped) {
    if (sample_kind_of(fitted) != SampleKind::images) {
      throw file_error(options.data.source, "holds no images to augment");
    }
    const auto black = static_cast<float>(fitted.pixel_scaling.apply(0));
    data.train = crop_and_flip(data.train, {.background = black});
  }
  return data;
}

ModelSettings fitted_to(const Preprocessing& data, const std::string& source, ModelSettings settings) {
  if (settings.kind.empty()) settings.kind = default_family(sample_kind_of(data)).name;
  const Family& family = settings.family();
  refuse_unreadable(family, data, source);
  if (family.takes == SampleKind::images) refuse_channels_last(data.input_dims, source);

  if (family.takes != SampleKind::texts) settings.input = data.input_dims;
  settings.outputs = data.outputs;
  const bool has_fixed_context = family.context_is_limit && settings.context != 0;
  if (family.takes == SampleKind::tokens && !has_fixed_context) settings.context = data.input_dims[0];
  check_window(settings, data);
  return settings;
}

bool needs_new_head(const Preprocessing& inherited, const Preprocessing& data) {
  if (data.task == Task::embed) return false;
  return data.task != inherited.task || data.outputs != inherited.outputs ||
         data.class_names != inherited.class_names || data.target_scaling != inherited.target_scaling;
}

}  // namespace graft
