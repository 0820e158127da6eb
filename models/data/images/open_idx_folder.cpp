// A folder of IDX files has parts, each a file of images and one of labels: "train", and perhaps "t10k" or
// "test".

#include <filesystem>
#include <set>

#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "framework/io/idx.h"
#include "models/data/detail/samples.h"
#include "models/data/detail/scaling_fitter.h"
#include "models/data/detail/sources.h"
#include "models/data/images/photo_listing.h"
#include "models/data/split.h"

namespace graft {
namespace {

/// The path of the file whose name holds `stem`, as train-images-idx3-ubyte.gz holds "train-images".
std::optional<std::string> find_file(const std::string& folder, const std::string& stem) {
  std::set<std::string> paths;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name.find(stem) != std::string::npos) paths.insert(entry.path());
  }
  if (error) throw file_error(folder, "cannot list: ", error.message());
  if (paths.empty()) return std::nullopt;
  std::string first = *paths.begin();
  paths.erase(first + ".gz");  // Unpacking often leaves the archive behind.
  if (paths.size() > 1) throw file_error(folder, "has several ", stem, " files: ", join(paths, ", "));
  return first;
}

std::optional<std::string> find_test_part(const DataOptions& options) {
  if (options.purpose == Purpose::train && !options.valid.empty()) return std::nullopt;
  const auto has = [&](const std::string& part) {
    return find_file(options.source, part + "-images") || find_file(options.source, part + "-labels");
  };
  if (has("t10k")) return "t10k";
  // A model of Graft 0.2 has held out a part of the training files, and its run must go on with the same one.
  const bool split_at_random = options.preprocessing && options.preprocessing->revision == 0;
  if (options.purpose == Purpose::train && split_at_random) return std::nullopt;
  // A test set may come without its labels.
  const bool is_usable = find_file(options.source, "test-labels") || options.purpose != Purpose::train;
  return has("test") && is_usable ? std::optional<std::string>("test") : std::nullopt;
}

Samples read_part(const std::string& part, const DataOptions& options) {
  const auto read = [&](const std::string& stem) {
    const auto path = find_file(options.source, stem);
    if (!path) throw file_error(options.source, "has no IDX file named like ", stem, "-*");
    return read_idx(Blob::map_file(*path));
  };
  Samples samples{.x = read(part + "-images")};
  if (options.purpose != Purpose::predict) samples.y = read(part + "-labels");
  return samples;
}

Scaling fit_pixel_scaling(const Array& images, std::span<const int64_t> samples) {
  ScalingFitter fitter;
  std::vector<float> pixels(images.count() / images.dims()[0]);
  for (const int64_t sample : samples) {
    images.read(sample * std::ssize(pixels), pixels);
    for (const float pixel : pixels) fitter.add(pixel);
  }
  return fitter.scaling();
}

Preprocessing fit(const Samples& train, double valid_fraction, const DataOptions& options) {
  Preprocessing preprocessing = task_and_sizes_of(train, options.task);
  const SampleSplit split = split_samples(train.x.dims()[0], valid_fraction, options.seed);
  preprocessing.pixel_scaling = fit_pixel_scaling(train.x, split.train);
  preprocessing.revision = fitting_revision;
  return preprocessing;
}

Data open_to_train(const std::optional<std::string>& test_part, const DataOptions& options) {
  const Samples train = read_part("train", options);
  const double valid_fraction = test_part ? 0 : options.valid_share();
  const Preprocessing preprocessing =
      options.preprocessing ? *options.preprocessing : fit(train, valid_fraction, options);
  const SharedDataset whole = checked_dataset(train, preprocessing);
  if (!test_part) return for_purpose(whole, preprocessing, fingerprint_of(train), options);

  const Samples valid = read_part(*test_part, options);
  return {.train = whole,
          .valid = checked_dataset(valid, preprocessing),
          .preprocessing = preprocessing,
          .fingerprint = fingerprint_of(valid, fingerprint_of(train))};
}

Data open_to_apply(const std::optional<std::string>& test_part, const DataOptions& options) {
  const Samples samples = read_part(test_part.value_or("train"), options);
  const Preprocessing& preprocessing = options.preprocessing.value();
  const SharedDataset whole = checked_dataset(samples, preprocessing);
  Data data = for_purpose(whole, preprocessing, fingerprint_of(samples), options);
  if (test_part) {
    data.notes.push_back(text(options.source, ": reading its ", *test_part, " files, the test set"));
  } else {
    data.notes.push_back(text(
        options.source, ": reading its train files, as it has none named like t10k-images or test-images"));
  }
  return data;
}

}  // namespace

bool is_idx_folder(const std::string& folder) {
  for (const std::string& name : names_in(folder)) {
    // Photos may come with a table such as train-labels.csv, or lie in a folder such as train-images.
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    const bool has_idx_ending =
        !path.has_extension() || name.ends_with(".gz") || name.find("idx") != std::string::npos;
    const bool names_part =
        name.find("-images") != std::string::npos || name.find("-labels") != std::string::npos;
    std::error_code ignored;
    const bool is_other = name.starts_with('.') || name.ends_with(".tar.gz") || is_named_as_photo(name) ||
                          is_directory(path, ignored);
    if (names_part && has_idx_ending && !is_other) return true;
  }
  return false;
}

Data open_idx_folder(const DataOptions& options) {
  const std::optional<std::string> test_part = find_test_part(options);
  if (options.purpose == Purpose::train) return open_to_train(test_part, options);
  return open_to_apply(test_part, options);
}

}  // namespace graft
