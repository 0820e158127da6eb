#include "models/data/detail/samples.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "framework/base/random.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "framework/io/records.h"
#include "models/data/array_dataset.h"
#include "models/data/split.h"
#include "models/data/tables/categories.h"

namespace graft {
namespace {

int64_t rows_of(const Array& array) {
  if (array.dims().empty() || array.count() == 0) {
    throw file_error(array.name(), "has no samples: its shape is ", dims_text(array.dims()));
  }
  return array.dims()[0];
}

int64_t width_of(const Array& array) { return array.count() / rows_of(array); }

/// A lone number is one feature, and [H, W] is an image of one channel.
std::vector<int64_t> sample_dims(const Array& x) {
  if (width_of(x) == 1 && x.dims().size() == 1) return {1};
  std::vector<int64_t> dims(x.dims().begin() + 1, x.dims().end());
  if (dims.size() == 2) dims.insert(dims.begin(), 1);
  return dims;
}

void check_finite(const Array& array) {
  if (array.holds_integers()) return;
  read_in_pieces<float>(array, [&](int64_t first, std::span<const float> numbers) {
    const auto bad = std::ranges::find_if_not(numbers, [](float number) { return std::isfinite(number); });
    if (bad == numbers.end()) return;
    const int64_t element = first + (bad - numbers.begin());
    throw file_error(array.name(), "sample ", element / width_of(array), " holds ", *bad,
                     " as f32; every value must be finite");
  });
}

int64_t count_classes(const Array& y, int64_t limit) {
  if (width_of(y) != 1) {
    throw file_error(y.name(), "class labels must be one number for each sample, not of the shape ",
                     dims_text(y.dims()));
  }
  return count_ids(y, limit, "label");
}

}  // namespace

ArrayField checked_labels(const Array& y, const Preprocessing& preprocessing) {
  if (preprocessing.task == Task::classify) {
    count_classes(y, preprocessing.outputs);  // Throws at a label out of range.
    return {.name = "y", .values = y, .type = ElementType::i32, .dims = std::vector<int64_t>{}};
  }
  if (width_of(y) != preprocessing.outputs) {
    throw file_error(y.name(), "has ", width_of(y), " values for each sample, and the model predicts ",
                     preprocessing.outputs);
  }
  check_finite(y);
  return {.name = "y", .values = y, .type = ElementType::f32, .dims = std::vector{preprocessing.outputs}};
}

void check_input_dims(const std::string& file, const std::vector<int64_t>& dims,
                      const Preprocessing& preprocessing) {
  if (preprocessing.task == Task::next_token) {
    throw file_error(file, "holds neither text nor token ids, which the model reads");
  }
  if (dims != preprocessing.input_dims) {
    throw file_error(file, "has samples of ", dims_text(dims), ", and the model takes ",
                     dims_text(preprocessing.input_dims));
  }
}

Preprocessing task_and_sizes_of(const Samples& samples, std::optional<Task> task) {
  const Array& y = samples.y.value();
  const Task likely_task = y.holds_integers() ? Task::classify : Task::regress;
  Preprocessing preprocessing{.task = task.value_or(likely_task), .input_dims = sample_dims(samples.x)};
  preprocessing.outputs = preprocessing.task == Task::classify ? count_classes(y, max_classes) : width_of(y);
  return preprocessing;
}

SharedDataset checked_dataset(const Samples& samples, const Preprocessing& preprocessing) {
  const auto& [x, y] = samples;
  check_input_dims(x.name(), sample_dims(x), preprocessing);
  if (y && rows_of(*y) != rows_of(x)) {
    throw file_error(y->name(), "has ", rows_of(*y), " labels for the ", rows_of(x), " samples of ",
                     x.name());
  }
  check_finite(x);
  std::vector<ArrayField> fields{{.name = "x",
                                  .values = x,
                                  .type = ElementType::f32,
                                  .dims = preprocessing.input_dims,
                                  .scaling = preprocessing.pixel_scaling,
                                  .column_scalings = preprocessing.feature_scalings}};
  if (y) fields.push_back(checked_labels(*y, preprocessing));
  if (y && preprocessing.task == Task::regress) {
    for (int64_t output = 0; output < preprocessing.outputs; ++output)
      fields.back().column_scalings.push_back(preprocessing.output_scaling(output));
  }
  return array_dataset(std::move(fields));
}

Data for_purpose(const SharedDataset& whole, Preprocessing preprocessing, uint64_t fingerprint,
                 const DataOptions& options) {
  Data data{.preprocessing = std::move(preprocessing), .fingerprint = fingerprint};
  if (options.purpose == Purpose::train) {
    const DatasetSplit parts = split_dataset(whole, options.valid_share(), options.seed);
    data.train = parts.train;
    data.valid = parts.valid;
  } else {
    data.all = whole;
  }
  return data;
}

bool keeps_classes(const DataOptions& options, const std::vector<std::string>& names) {
  if (!options.preprocessing || options.preprocessing->task != Task::classify) return false;
  const std::vector<std::string>& known = options.preprocessing->class_names;
  const std::vector<int32_t> ids = category_ids({.cells = names}, known);
  if (std::ranges::any_of(ids, [](int32_t id) { return id < 0; })) return false;
  // Photos of two of ImageNet's classes call for a choice between those two.
  return !is_model_folder(options.model) || std::set(ids.begin(), ids.end()).size() == known.size();
}

int64_t count_ids(const Array& ids, int64_t limit, std::string_view noun) {
  int64_t largest = -1;
  read_in_pieces<int32_t>(ids, [&](int64_t position, std::span<const int32_t> piece) {
    for (const int64_t id : piece) {
      if (id < 0 || id >= limit) {
        throw file_error(ids.name(), "the ", noun, " at index ", position, " is ", id, ", outside 0 to ",
                         limit - 1);
      }
      largest = std::max(largest, id);
      ++position;
    }
  });
  return largest + 1;
}

uint64_t fingerprint_of(std::span<const int64_t> dims, uint32_t checksum, uint64_t seed) {
  for (const int64_t dim : dims) seed = random_bits(seed, dim);
  return random_bits(seed, checksum);
}

uint64_t fingerprint_of(const Array& array, uint64_t seed) {
  return fingerprint_of(array.dims(), crc32c(array.bytes()), seed);
}

uint64_t fingerprint_of(const Samples& samples, uint64_t seed) {
  seed = fingerprint_of(samples.x, seed);
  return samples.y ? fingerprint_of(*samples.y, seed) : seed;
}

}  // namespace graft
