#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "framework/io/file_error.h"
#include "framework/io/npy.h"
#include "models/data/detail/samples.h"
#include "models/data/detail/scaling_fitter.h"
#include "models/data/detail/sources.h"
#include "models/data/detail/variation.h"
#include "models/data/split.h"
#include "models/data/text/open_tokens.h"

namespace graft {
namespace {

/// Of each column in these rows. One that does not vary gets `deviation_if_constant`.
std::vector<Scaling> fit_columns(const Array& array, std::span<const int64_t> rows,
                                 double deviation_if_constant) {
  const int64_t width = array.count() / array.dims()[0];
  std::vector<ScalingFitter> fitters(width);
  std::vector<Variation> variations(width);
  std::vector<double> values(width);
  for (const int64_t row : rows) {
    array.read(row * width, values);
    for (int64_t column = 0; column < width; ++column) {
      fitters[column].add(values[column]);
      variations[column].add(values[column]);
    }
  }
  std::vector<Scaling> scalings;
  for (int64_t column = 0; column < width; ++column) {
    scalings.push_back(fitters[column].scaling());
    if (!variations[column].is_real()) scalings.back().deviation = deviation_if_constant;
  }
  return scalings;
}

void fit_outputs(const Array& y, std::span<const int64_t> rows, Preprocessing& preprocessing) {
  const std::vector<Scaling> scalings = fit_columns(y, rows, /*deviation_if_constant=*/1);
  if (scalings.size() == 1) {
    preprocessing.target_scaling = scalings[0];
    return;
  }
  double variances = 0;
  for (const Scaling& scaling : scalings) variances += scaling.deviation * scaling.deviation;
  const double mean_variance = variances / static_cast<double>(scalings.size());
  preprocessing.target_scaling.deviation = std::sqrt(mean_variance);
  preprocessing.output_scalings = scalings;
}

Preprocessing fit(const Samples& samples, const DataOptions& options) {
  Preprocessing preprocessing = task_and_sizes_of(samples, options.task);
  if (!options.standardise) return preprocessing;
  checked_dataset(samples, preprocessing);  // Only sound samples can be fitted.
  const std::vector<int64_t> rows =
      split_samples(samples.x.dims()[0], options.valid_share(), options.seed).train;
  // An input that is always 0 leaves its weights untrained, so it has to stay 0.
  if (preprocessing.input_dims.size() == 1)
    preprocessing.feature_scalings = fit_columns(samples.x, rows, /*deviation_if_constant=*/INFINITY);
  if (preprocessing.task == Task::regress) fit_outputs(*samples.y, rows, preprocessing);
  preprocessing.revision = fitting_revision;
  return preprocessing;
}

void note_constant_columns(const Blob& file, Data& data) {
  const std::vector<Scaling>& scalings = data.preprocessing.feature_scalings;
  std::vector<size_t> constant;
  for (size_t column = 0; column < scalings.size(); ++column) {
    if (std::isinf(scalings[column].deviation)) constant.push_back(column);
  }
  if (constant.empty()) return;
  data.notes.push_back(text(file.name(), ": columns with the same value in every training row are left out: ",
                            constant.size(), ", the first at index ", constant[0]));
}

Data open_token_ids(const Array& ids, const DataOptions& options) {
  Data data = open_tokens(ids, options);
  data.preprocessing.tokenized.reset();
  // An id that only the validation file has needs an output too.
  if (!options.preprocessing && !options.valid.empty() && source_kind(options.valid) == SourceKind::npy) {
    const int64_t needed = count_ids(read_npy(Blob::map_file(options.valid)), max_classes, "token id");
    data.preprocessing.outputs = std::max(data.preprocessing.outputs, needed);
  }
  return data;
}

}  // namespace

Data open_npy(const Blob& file, const std::optional<Blob>& labels, const DataOptions& options) {
  Samples samples{.x = read_npy(file)};
  const bool model_reads_tokens = !options.preprocessing || options.preprocessing->task == Task::next_token;
  const bool could_be_tokens = samples.x.dims().size() == 1 && samples.x.holds_integers();
  if (!labels && model_reads_tokens && could_be_tokens) return open_token_ids(samples.x, options);

  if (labels) {
    samples.y = read_npy(*labels);
  } else if (options.purpose != Purpose::predict) {
    throw file_error(file.name(), "needs a .npy file of labels; only a 1-D array of token ids does without");
  }
  const Preprocessing preprocessing = options.preprocessing ? *options.preprocessing : fit(samples, options);
  const SharedDataset whole = checked_dataset(samples, preprocessing);
  Data data = for_purpose(whole, preprocessing, fingerprint_of(samples), options);
  if (!options.preprocessing) note_constant_columns(file, data);
  if (const Scaling& scaling = preprocessing.pixel_scaling; scaling != Scaling{}) {
    data.notes.push_back(
        text(file.name(),
             ": the model was trained on IDX images, and standardises these values as it did those (mean ",
             scaling.mean, ", deviation ", scaling.deviation,
             "); give pixels in the same range, usually 0 to 255"));
  }
  return data;
}

}  // namespace graft
