// A folder of photos has a subfolder for each class, perhaps within parts: train/, valid/ and test/. To
// predict, any folder of photos will do, and so will one photo.

#include <algorithm>
#include <filesystem>

#include "framework/base/option_text.h"
#include "framework/base/random.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "framework/io/unicode.h"
#include "models/data/detail/samples.h"
#include "models/data/detail/sources.h"
#include "models/data/images/image_config.h"
#include "models/data/images/photo_classes.h"

namespace graft {
namespace {

// From scratch, larger inputs cost much time, and few photos cannot teach a model to use them.
constexpr int64_t largest_usual_side = 64;
constexpr int64_t smallest_usual_side = 8;

void check_photo_options(const DataOptions& options) {
  const std::string& source = options.source;
  if (options.task.value_or(Task::classify) != Task::classify)
    throw file_error(source, "a folder of photos has classes, and no values to regress");
  if (const int64_t side = options.image_size.value_or(1); side < 1 || side > ImageSteps::longest_side)
    throw Error(
        text(option_text("image_size"), " must be from 1 to ", ImageSteps::longest_side, ", not ", side));

  if (!options.preprocessing || options.preprocessing->images) return;
  const Preprocessing& model = *options.preprocessing;
  if (model.files.contains(config_file) && model.input_dims.size() == 3) {
    throw file_error(options.model, "has no preprocessor_config.json, which would say how it takes photos; ",
                     "save the model's image processor into its folder");
  }
  throw file_error(source, "holds photos, and the model was not trained on photos");
}

/// Reads one source, and gathers what the user should be told.
class PhotoSource {
 public:
  explicit PhotoSource(const DataOptions& options) : options_(options), finder_(options.source) {}

  Data open() {
    if (options_.purpose == Purpose::predict) {
      open_to_predict();
    } else if (!std::filesystem::is_directory(options_.source)) {
      throw file_error(options_.source,
                       "one photo has no class; give a folder with a subfolder for each class");
    } else if (options_.purpose == Purpose::train) {
      open_to_train();
    } else {
      open_to_evaluate();
    }
    for (const std::string& note : finder_.notes()) data_.notes.push_back(note);
    return std::move(data_);
  }

 private:
  void open_to_predict() {
    const std::string& source = options_.source;
    const bool is_folder = std::filesystem::is_directory(source);
    PhotoFiles files{.paths = is_folder ? finder_.photos_below(source) : std::vector{source}};
    if (files.paths.empty()) finder_.refuse_as_empty(source);
    take_all(std::move(files));
  }

  void open_to_evaluate() {
    const Preprocessing& model = options_.preprocessing.value();
    if (model.task != Task::classify)
      throw file_error(options_.model, "is no classifier, and so cannot be scored on photos");
    const PhotoParts parts = labelled_parts();
    const std::string& part = !parts.test.empty()    ? parts.test
                              : !parts.valid.empty() ? parts.valid
                                                     : parts.train;
    if (part != options_.source) data_.notes.push_back(text(options_.source, ": reading ", printable(part)));

    std::vector<std::string> names = model.class_names;
    // The classes of a model without labels are known by their numbers.
    while (std::ssize(names) < model.outputs) names.push_back(text(names.size()));
    take_all(labelled(find_classes(part, finder_, data_.notes), names, "the model"));
  }

  void take_all(PhotoFiles files) {
    data_.preprocessing = options_.preprocessing.value();
    settle_steps(check(files));
    data_.files = files.paths;
    data_.all = photo_dataset(std::move(files), loading());
  }

  void open_to_train() {
    const PhotoParts parts = labelled_parts();
    const std::vector<PhotoClass> classes = find_classes(parts.train, finder_, data_.notes);
    settle_classes(classes, parts.train);
    const std::vector<std::string>& names = data_.preprocessing.class_names;
    PhotoFiles train = labelled(classes, names, "the model");

    const std::string valid_part = validation_part(parts);
    PhotoFiles valid;
    if (!valid_part.empty())
      valid = labelled(find_classes(valid_part, finder_, data_.notes), names, parts.train);

    // Both at once, so that one message names the damaged photos of both.
    PhotoFiles both = train;
    both.paths.insert(both.paths.end(), valid.paths.begin(), valid.paths.end());
    both.labels.insert(both.labels.end(), valid.labels.begin(), valid.labels.end());
    settle_steps(check(both));

    if (valid_part.empty()) valid = hold_out(train, options_.valid_share(), options_.seed);
    if (!valid.paths.empty()) data_.valid = photo_dataset(std::move(valid), loading());
    data_.uncropped = photo_dataset(train, loading());
    data_.train = data_.uncropped;
    if (!options_.random_crops) return;
    PhotoLoading cropping = loading();
    cropping.crops_at_random = true;
    data_.train = photo_dataset(std::move(train), cropping);
  }

  /// A test set often comes without its classes.
  PhotoParts labelled_parts() {
    PhotoParts parts = find_parts(options_.source, finder_, data_.notes);
    if (parts.test.empty() || !finder_.list(parts.test).folders.empty()) return parts;
    data_.notes.push_back("left out, as it has no classes: " + printable(parts.test));
    parts.test.clear();
    return parts;
  }

  std::string validation_part(const PhotoParts& parts) {
    std::string chosen;
    if (options_.valid.empty()) chosen = parts.valid.empty() ? parts.test : parts.valid;
    for (const std::string& part : {parts.valid, parts.test}) {
      const bool is_used = part == chosen || is_same_folder(part, options_.valid);
      if (!part.empty() && !is_used) data_.notes.push_back("not used in training: " + printable(part));
    }
    return chosen;
  }

  static bool is_same_folder(const std::string& one, const std::string& other) {
    std::error_code absent;
    return std::filesystem::equivalent(one, other, absent);
  }

  void settle_classes(const std::vector<PhotoClass>& classes, const std::string& folder) {
    std::vector<std::string> names;
    for (const PhotoClass& one : classes) {
      if (names.empty() || names.back() != one.name) names.push_back(one.name);
    }
    Preprocessing& fitted = data_.preprocessing;
    fitted = options_.preprocessing.value_or(Preprocessing{});
    if (keeps_classes(options_, names)) {
      if (std::ssize(names) < fitted.outputs) {
        data_.notes.push_back(text("the photos have ", names.size(), " of the model's ", fitted.outputs,
                                   " classes, and it keeps them all; for just these, give ",
                                   option_text("partial_init")));
      }
      return;
    }
    if (names.size() < 2) {
      throw file_error(folder, "has only the class ", in_quotes(names[0]),
                       "; a classifier needs a subfolder for each of two or more");
    }
    fitted.task = Task::classify;
    fitted.outputs = std::ssize(names);
    fitted.class_names = std::move(names);
  }

  /// Returns the photos' usual shorter side.
  int64_t check(const PhotoFiles& files) {
    const CheckedPhotos checked = check_photos(files.paths, options_);
    data_.fingerprint = checked.fingerprint;
    for (const int32_t label : files.labels) data_.fingerprint = random_bits(data_.fingerprint, label);
    return checked.median_side;
  }

  void settle_steps(int64_t usual_side) {
    Preprocessing& fitted = data_.preprocessing;
    if (!fitted.images)
      fitted.images = usual_image_steps(std::clamp(usual_side, smallest_usual_side, largest_usual_side));
    if (options_.image_size)
      fitted.images = with_side(*fitted.images, *options_.image_size, fitted.files, options_.model);
    fitted.input_dims = fitted.images->dims();
  }

  PhotoLoading loading() const {
    return {.steps = data_.preprocessing.images.value(), .threads = options_.threads};
  }

  const DataOptions& options_;
  PhotoFinder finder_;
  Data data_;
};

}  // namespace

Data open_photos(const DataOptions& options) {
  check_photo_options(options);
  return PhotoSource(options).open();
}

}  // namespace graft
