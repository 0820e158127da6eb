#include "models/export/image_settings.h"

#include <array>
#include <cstdint>

#include "framework/base/text.h"
#include "framework/io/json.h"
#include "models/data/images/image_config.h"
#include "models/families/setting_value.h"

namespace graft {
namespace {

std::string colours_text(const std::array<double, Image::channels>& colours) {
  const auto written = [](double colour) { return SettingValue(colour).written(); };
  return text('[', join(colours, ",", written), ']');
}

std::string sides_text(ImageSize size) { return json_text({{"height", size.height}, {"width", size.width}}); }

JsonMembers timm_step_keys(const ImageSteps& steps) {
  const double crop_share = static_cast<double>(steps.size.width) / static_cast<double>(steps.resized.width);
  JsonMembers keys =
      json_members({{"interpolation", timm_filter_names().at(static_cast<size_t>(steps.filter))},
                    {"crop_pct", crop_share},
                    {"crop_mode", steps.fit == ImageSteps::Fit::stretch ? "squash" : "center"}});
  keys["input_size"] = json_sizes(steps.dims());
  keys["mean"] = colours_text(steps.mean);
  keys["std"] = colours_text(steps.deviation);
  return keys;
}

}  // namespace

// Of transformers' processors, that of BiT takes every step.
std::string image_processor_text(const ImageSteps& steps) {
  JsonMembers keys = json_members({{"image_processor_type", "BitImageProcessor"},
                                   {"do_resize", steps.fit != ImageSteps::Fit::none},
                                   {"resample", static_cast<int64_t>(steps.filter)},
                                   {"do_center_crop", true},
                                   {"rescale_factor", steps.rescale}});
  const bool keeps_shape = steps.fit == ImageSteps::Fit::shorter_side;
  keys["size"] =
      keeps_shape ? json_text({{"shortest_edge", steps.resized.width}}) : sides_text(steps.resized);
  keys["crop_size"] = sides_text(steps.size);
  keys["image_mean"] = colours_text(steps.mean);
  keys["image_std"] = colours_text(steps.deviation);
  return json_file_text(keys);
}

void state_image_steps(const ImageSteps& steps, FolderTexts& files) {
  JsonMembers config = read_json_members(files.at(config_file), config_file);
  if (!config.contains("pretrained_cfg")) {
    files["preprocessor_config.json"] = image_processor_text(steps);
    return;
  }
  JsonMembers keys = timm_step_keys(steps);
  keys.merge(read_json_members(config.at("pretrained_cfg"), config_file));
  config["pretrained_cfg"] = json_file_text(keys);
  files[config_file] = json_file_text(config);
}

}  // namespace graft
