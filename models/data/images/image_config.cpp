#include "models/data/images/image_config.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <vector>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"
#include "models/families/folders/model_config.h"

namespace graft {
namespace {

using Colours = std::array<double, Image::channels>;
using Fit = ImageSteps::Fit;

constexpr const char* processor_file = "preprocessor_config.json";
constexpr const char* timm_key = "pretrained_cfg";

constexpr Colours imagenet_mean{0.485, 0.456, 0.406};
constexpr Colours imagenet_deviation{0.229, 0.224, 0.225};
constexpr Colours halves{0.5, 0.5, 0.5};
constexpr double usual_crop_share = 0.875;

ImageSize square(int64_t side) { return {.width = side, .height = side}; }

/// The JSON text of a key that was not read yet, or "null".
std::string peek(const ModelConfig& config, const std::string& key) {
  const JsonMembers members = config.unread();
  return members.contains(key) ? members.at(key) : "null";
}

/// A list of so many numbers, or one that stands for them all.
std::vector<double> numbers_at(ModelConfig& config, const std::string& key, std::vector<double> usual) {
  const std::string json = peek(config, key);
  config.drop(key);
  if (json == "null") return usual;
  std::vector<double> numbers;
  for (const std::string& item : json_items(json).value_or(std::vector{json}))
    numbers.push_back(parse_number<double>(item).value_or(NAN));
  if (numbers.size() == 1) numbers = std::vector(usual.size(), numbers[0]);
  const auto is_finite = [](double number) { return std::isfinite(number); };
  if (numbers.size() != usual.size() || !std::ranges::all_of(numbers, is_finite))
    config.fail(text(key, " must be ", usual.size(), " numbers, not ", in_quotes(json)));
  return numbers;
}

Colours colours_at(ModelConfig& config, const std::string& key, const Colours& usual) {
  const std::vector<double> numbers = numbers_at(config, key, {usual.begin(), usual.end()});
  return {numbers[0], numbers[1], numbers[2]};
}

int64_t as_side(const ModelConfig& config, const std::string& key, double pixels) {
  if (pixels >= 1 && pixels <= ImageSteps::longest_side) return static_cast<int64_t>(pixels);
  config.fail(
      text(key, " gives a side of ", pixels, " pixels, and Graft needs 1 to ", ImageSteps::longest_side));
}

/// The size of which the input is the share "crop_pct".
ImageSize before_crop(const ModelConfig& config, ImageSize input, double share) {
  return {.width = as_side(config, "crop_pct", static_cast<double>(input.width) / share),
          .height = as_side(config, "crop_pct", static_cast<double>(input.height) / share)};
}

// timm

ResizeFilter timm_filter(ModelConfig& config) {
  const std::vector<std::string> by_number = timm_filter_names();
  if (peek(config, "interpolation") == "null") return ResizeFilter::bicubic;
  const std::string name = config.one_of("interpolation", by_number);
  return static_cast<ResizeFilter>(std::ranges::find(by_number, name) - by_number.begin());
}

// As timm's `resolve_data_config` does by default, this takes the size of training, and not
// "test_input_size".
ImageSteps timm_steps(ModelConfig& config) {
  const std::vector<double> input = numbers_at(config, "input_size", {3, 224, 224});
  if (input[0] != Image::channels)
    config.fail(text("input_size has ", input[0], " channels, and Graft needs 3"));

  ImageSteps steps{.centres_on_even_pixel = true};
  steps.size.height = as_side(config, "input_size", input[1]);
  steps.size.width = as_side(config, "input_size", input[2]);
  steps.resized = before_crop(config, steps.size, config.number("crop_pct", usual_crop_share));
  if (config.one_of("crop_mode", {"center", "squash"}) == "squash") steps.fit = Fit::stretch;
  if (steps.fit == Fit::shorter_side && steps.size.width != steps.size.height)
    config.fail("input_size is not square, and Graft then needs the crop_mode squash");
  steps.filter = timm_filter(config);
  steps.mean = colours_at(config, "mean", imagenet_mean);
  steps.deviation = colours_at(config, "std", imagenet_deviation);

  config.ignore({"test_input_size", "test_crop_pct", "test_pool_size", "min_input_size", "fixed_input_size"});
  config.ignore({"num_classes", "label_offset", "label_names", "label_descriptions"});
  config.ignore({"architecture", "pool_size", "first_conv", "classifier", "custom_load"});
  config.ignore({"url", "file", "source", "hf_hub_id", "hf_hub_filename", "tag"});
  config.ignore({"license", "description", "origin_url", "paper_name", "paper_ids", "notes"});
  return steps;
}

// transformers

/// One of transformers' image processors, and its values for the keys that a file leaves out.
struct Processor {
  std::string_view name;        ///< Before "ImageProcessor" or "FeatureExtractor".
  std::string_view model_type;  ///< Of the models that have it, unless their file names another.
  Fit fit = Fit::shorter_side;  ///< What a size of one number means.
  int64_t side = 224;
  ResizeFilter filter = ResizeFilter::bicubic;
  bool crops = false;
  bool has_crop_pct = false;
  Colours mean = halves;
  Colours deviation = halves;
};

constexpr auto processors = std::to_array<Processor>({
    {.name = "ViT", .model_type = "vit", .fit = Fit::stretch, .filter = ResizeFilter::bilinear},
    {.name = "DeiT", .model_type = "deit", .fit = Fit::stretch, .side = 256, .crops = true},
    {.name = "ConvNext", .model_type = "resnet", .side = 384, .has_crop_pct = true},
    {.name = "Bit",
     .model_type = "dinov2",
     .crops = true,
     .mean = {0.48145466, 0.4578275, 0.40821073},
     .deviation = {0.26862954, 0.26130258, 0.27577711}},
});

Processor processor_of(ModelConfig& config, const std::string& model_type) {
  const std::string earlier_name = config.word("feature_extractor_type", "");
  const std::string name = config.word("image_processor_type", earlier_name);
  for (const Processor& processor : processors) {
    const bool is_named = name.starts_with(text(processor.name, "ImageProcessor")) ||
                          name == text(processor.name, "FeatureExtractor");
    if (name.empty() ? processor.model_type == model_type : is_named) return processor;
  }
  const auto name_of = [](const Processor& processor) { return text(processor.name, "ImageProcessor"); };
  config.fail(text("image_processor_type is ", in_quotes(name), ", and Graft knows only ",
                   join(processors, ", ", name_of)));
}

struct WrittenSize {
  Fit fit = Fit::stretch;
  ImageSize size;
};

/// 224, [224, 224], {"height": 224, "width": 224} or {"shortest_edge": 224}. `usual.fit` is that of one
/// number.
WrittenSize size_at(ModelConfig& config, const std::string& key, const WrittenSize& usual) {
  const std::string json = peek(config, key);
  if (!json.starts_with('{')) {
    const auto side = static_cast<double>(usual.size.width);
    const std::vector<double> sides = numbers_at(config, key, {side, side});
    return {.fit = json.starts_with('[') ? Fit::stretch : usual.fit,
            .size = {.width = as_side(config, key, sides[1]), .height = as_side(config, key, sides[0])}};
  }
  config.unfold(key);
  const auto side_at = [&](const std::string& member) {
    return as_side(config, key + member, config.number(key + member, 0));
  };
  if (peek(config, key + ".shortest_edge") != "null")
    return {.fit = Fit::shorter_side, .size = square(side_at(".shortest_edge"))};
  if (peek(config, key + ".height") == "null")
    config.fail(key + " needs a shortest_edge, or a height and a width");
  return {.size = {.width = side_at(".width"), .height = side_at(".height")}};
}

// ConvNext's processor crops as a part of resizing, but stretches from this size on.
constexpr int64_t first_uncropped_side = 384;

void read_sizes(ModelConfig& config, const Processor& processor, ImageSteps& steps) {
  const WrittenSize written = size_at(config, "size", {.fit = processor.fit, .size = square(processor.side)});
  const WrittenSize crop = size_at(config, "crop_size", {.size = square(224)});
  const bool resizes = config.is_on("do_resize", true);
  const bool crops = config.is_on("do_center_crop", processor.crops);
  const double crop_share = config.number("crop_pct", usual_crop_share);
  steps.fit = resizes ? written.fit : Fit::none;
  steps.resized = written.size;
  steps.size = crops ? crop.size : written.size;

  if (processor.has_crop_pct && resizes) {
    if (written.fit != Fit::shorter_side) config.fail("size needs a shortest_edge");
    if (steps.size != written.size)
      config.fail("do_center_crop would crop a second time, which Graft does not");
    if (written.size.width >= first_uncropped_side) {
      steps.fit = Fit::stretch;
    } else {
      steps.resized = before_crop(config, steps.size, crop_share);
    }
  } else if (!crops && steps.fit != Fit::stretch) {
    config.fail(
        "its images would differ in size; Graft needs do_center_crop, or do_resize to a height and a width");
  }
}

ImageSteps processor_steps(ModelConfig& config, const Processor& processor) {
  ImageSteps steps;
  read_sizes(config, processor, steps);

  const int64_t filter = config.size("resample", static_cast<int64_t>(processor.filter), /*least=*/0);
  if (filter > static_cast<int64_t>(ResizeFilter::hamming))
    config.fail(text("resample is ", filter, ", which is none of Pillow's filters"));
  steps.filter = static_cast<ResizeFilter>(filter);

  const double rescale = config.number("rescale_factor", steps.rescale);
  steps.rescale = config.is_on("do_rescale", true) ? rescale : 1;
  if (config.is_on("do_normalize", true)) {
    steps.mean = colours_at(config, "image_mean", processor.mean);
    steps.deviation = colours_at(config, "image_std", processor.deviation);
  }

  config.require("do_pad", false);
  config.require("data_format", std::string("channels_first"));
  config.require("default_to_square", processor.fit == Fit::stretch);
  config.ignore({"image_mean", "image_std", "do_convert_rgb", "processor_class", "transformers_version"});
  config.ignore({"device", "disable_grouping", "return_tensors", "input_data_format"});
  return steps;
}

// Rewriting

void write_timm_size(const ImageSteps& steps, std::string& config_text) {
  JsonMembers config = read_json_members(config_text, config_file);
  JsonMembers own = read_json_members(config.at(timm_key), config_file);
  own["input_size"] = text('[', join(steps.dims(), ","), ']');
  for (const char* const outdated : {"test_input_size", "test_crop_pct"}) own.erase(outdated);
  config[timm_key] = json_file_text(own);
  config_text = json_file_text(config);
}

void write_processor_size(const ImageSteps& steps, const Processor& processor, std::string& config_text) {
  const auto both_sides = [](ImageSize size) {
    return json_text({{"height", size.height}, {"width", size.width}});
  };
  const auto shorter_side = [](ImageSize size) { return json_text({{"shortest_edge", size.width}}); };
  JsonMembers config = read_json_members(config_text, processor_file);
  if (processor.has_crop_pct) {
    config["size"] = shorter_side(steps.size);
  } else {
    config["size"] = steps.fit == Fit::stretch ? both_sides(steps.resized) : shorter_side(steps.resized);
  }
  if (processor.crops || config.contains("crop_size")) config["crop_size"] = both_sides(steps.size);
  config_text = json_file_text(config);
}

/// A member of config.json as JSON text, or "null".
std::string config_member(const FolderTexts& files, const std::string& key, const FolderListing& folder) {
  if (!files.contains(config_file)) return "null";
  return peek(ModelConfig(files.at(config_file), folder.path_of(config_file)), key);
}

bool is_timms(const FolderTexts& files, const FolderListing& folder) {
  return config_member(files, timm_key, folder) != "null";
}

std::string model_type_in(const FolderTexts& files, const FolderListing& folder) {
  return json_word(config_member(files, "model_type", folder)).value_or("");
}

ImageSteps checked_steps(const ImageSteps& steps, const ModelConfig& config) {
  config.refuse_unknown();
  if (!steps.are_sound()) config.fail("its means and deviations give inputs that are not finite");
  return steps;
}

}  // namespace

std::optional<ImageSteps> image_steps_of(const FolderTexts& files, const std::string& folder) {
  const FolderListing listing{.path = folder};
  if (is_timms(files, listing)) {
    ModelConfig config(config_member(files, timm_key, listing),
                       text(listing.path_of(config_file), ": ", timm_key));
    return checked_steps(timm_steps(config), config);
  }
  if (!files.contains(processor_file)) return std::nullopt;
  ModelConfig config(files.at(processor_file), listing.path_of(processor_file));
  const Processor processor = processor_of(config, model_type_in(files, listing));
  return checked_steps(processor_steps(config, processor), config);
}

ImageSteps with_side(ImageSteps steps, int64_t side, FolderTexts& files, const std::string& folder) {
  if (steps.size == square(side)) return steps;
  steps.resized.width = steps.resized.width * side / steps.size.width;
  steps.resized.height = steps.resized.height * side / steps.size.height;
  steps.size = square(side);

  const FolderListing listing{.path = folder};
  if (is_timms(files, listing)) {
    write_timm_size(steps, files.at(config_file));
  } else if (files.contains(processor_file)) {
    ModelConfig config(files.at(processor_file), listing.path_of(processor_file));
    write_processor_size(steps, processor_of(config, model_type_in(files, listing)),
                         files.at(processor_file));
  }
  return image_steps_of(files, folder).value_or(steps);  // Each library rounds in its own way.
}

std::vector<std::string> timm_filter_names() {
  return {"nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"};
}

ImageSteps usual_image_steps(int64_t side) {
  return {
      .size = square(side), .resized = square(side), .mean = imagenet_mean, .deviation = imagenet_deviation};
}

}  // namespace graft
