#include "models/train/job_setup.h"

#include <algorithm>

#include "framework/base/option_text.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"
#include "models/data/crop_and_flip.h"
#include "models/train/trained_model.h"

namespace graft {
namespace {

void refuse_channels_last(const std::vector<int64_t>& image, const std::string& source) {
  const bool ends_in_channels = image[2] == 1 || image[2] == 3 || image[2] == 4;
  if (!ends_in_channels || image[0] <= 4 || image[1] <= 4) return;
  throw file_error(
      source, "holds images of ", dims_text(image),
      ", which seem to have their channels last; transpose them to NCHW, as x.transpose(0, 3, 1, 2) does");
}

}  // namespace

ModelSettings asked_settings(const JobOptions& options, const Metadata& start) {
  const ModelSettings before = ModelSettings::from_map(start.model);
  const bool inherits =
      !before.kind.empty() && (options.model.kind.empty() || options.model.kind == before.kind);
  if (!inherits) return options.model;
  // Other sizes show in the shapes of the weights, which the load compares.
  const int64_t heads = options.model.heads;
  if (heads != 0 && before.heads != 0 && heads != before.heads && !options.partial_init) {
    throw file_error(options.init, "was trained with ", before.heads, " heads, not ", heads, "; leave out ",
                     option_text("heads"), ", or give ", option_text("partial_init"));
  }
  Settings merged = options.model.to_map();
  merged.insert(start.model.begin(), start.model.end());
  ModelSettings settings = ModelSettings::from_map(merged);
  settings.dropout = options.model.dropout;  // A part of the recipe, and not of the weights.
  if (settings.kind == "gpt") settings.context = before.context;  // A shorter one only shortens the windows.
  return settings;
}

Data open_training_data(const JobOptions& options, const ModelSettings& asked, const Metadata& start) {
  const std::optional<Preprocessing> inherited = preprocessing_of(start, options.init);
  DataOptions wanted = options.data;
  wanted.purpose = Purpose::train;
  wanted.seed = options.graph.seed;
  wanted.random_windows = options.shuffle;
  if (options.model.context != 0) wanted.context = options.model.context;
  if (!options.partial_init && inherited) wanted.preprocessing = inherited;
  if (!wanted.context && !wanted.preprocessing && asked.context != 0) wanted.context = asked.context;
  // Weights that were trained on an array's values as they are must go on getting them so.
  if (!options.init.empty() && (!inherited || inherited->revision == 0)) wanted.standardise = false;
  Data data = open_data(wanted);

  // Token ids need not reach the end of the vocabulary.
  Preprocessing& fitted = data.preprocessing;
  if (fitted.task == Task::next_token && fitted.vocabulary.empty() && !options.partial_init)
    fitted.outputs = std::max(fitted.outputs, asked.outputs);
  if (options.augment) {
    if (fitted.input_dims.size() != 3) throw file_error(wanted.source, "holds no images to augment");
    data.train = crop_and_flip(data.train, {.background = static_cast<float>(fitted.pixel_scaling.apply(0))});
  }
  return data;
}

ModelSettings fitted_to(const Preprocessing& data, const std::string& source, ModelSettings settings) {
  const bool is_text = data.task == Task::next_token;
  const bool is_image = data.input_dims.size() == 3;
  if (settings.kind.empty()) settings.kind = is_text ? "gpt" : is_image ? "cnn" : "mlp";
  if (settings.is_language_model() != is_text || (!is_text && !is_image && settings.kind != "mlp")) {
    throw file_error(source, "holds ",
                     is_text ? "text or token ids" : "samples of " + dims_text(data.input_dims), ", which ",
                     settings.kind, " cannot read; choose ",
                     is_text    ? "gpt, lstm or gru"
                     : is_image ? "cnn, resnet20 or mlp"
                                : "mlp");
  }
  if (is_image && settings.kind != "mlp") refuse_channels_last(data.input_dims, source);
  settings.input = data.input_dims;
  settings.outputs = data.outputs;
  if (is_text && (settings.context == 0 || settings.kind != "gpt")) settings.context = data.input_dims[0];
  check_window(settings, data);
  return settings;
}

}  // namespace graft
