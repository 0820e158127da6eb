// How folders hold a resnet: transformers' ResNetModel and ResNetForImageClassification, and timm's ResNet.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "framework/base/error.h"
#include "models/families/folders/labels.h"
#include "models/families/folders/timm_config.h"
#include "models/families/resnet.h"

namespace graft::families {
namespace {

// Folders of transformers.

ModelSettings resnet_from_transformers(ModelConfig& config) {
  // What is left out is as in ResNet-50. The config has no size of images, so this is the usual one.
  ModelSettings s;
  s.input = {config.size("num_channels", 3), 224, 224};
  s.outputs = head_size(config, "ForImageClassification");
  s.width = config.size("embedding_size", 64);
  s.hidden = config.sizes("hidden_sizes", {256, 512, 1024, 2048});

  const bool bottleneck = config.one_of("layer_type", {"bottleneck", "basic"}) == "bottleneck";
  const bool stride_in_first_conv = config.is_on("downsample_in_bottleneck", false);
  s.own = {{"variant", "transformers"},
           {"blocks", join(config.sizes("depths", {3, 4, 6, 3}), ",")},
           {"bottleneck", bottleneck},
           {"stride_in_first_stage", config.is_on("downsample_in_first_stage", false)},
           {"stride_in_first_conv", bottleneck && stride_in_first_conv}};
  config.one_of("hidden_act", {"relu"});

  // What it gives as the backbone of another model, and a key that transformers' ResNet does not read.
  config.ignore({"out_features", "out_indices", "stage_names", "image_size"});
  return s;
}

JsonMembers resnet_to_transformers(const ModelSettings& settings) {
  const ResNetSettings s(settings);
  JsonMembers config = json_members({{"model_type", "resnet"},
                                     {"num_channels", settings.input[0]},
                                     {"embedding_size", settings.width},
                                     {"layer_type", s.bottleneck ? "bottleneck" : "basic"},
                                     {"hidden_act", "relu"},
                                     {"downsample_in_first_stage", s.stride_in_first_stage},
                                     {"downsample_in_bottleneck", s.stride_in_first_conv}});
  config["hidden_sizes"] = json_sizes(settings.hidden);
  config["depths"] = json_sizes(s.blocks);
  config["architectures"] =
      json_list({settings.outputs > 0 ? "ResNetForImageClassification" : "ResNetModel"});
  return config;
}

// Folders of timm.

// The arguments of timm's class ResNet, under their own names.
struct TimmResNet {
  std::vector<int64_t> layers;
  bool bottleneck = true;
  /// Inside each stage's blocks, in a model of one group.
  std::vector<int64_t> channels = {64, 128, 256, 512};
  std::string stem_type;
  /// Half of what a deep stem gives. A plain one always gives `timm_plain_stem`.
  int64_t stem_width = 64;
  bool avg_down = false;
  int64_t cardinality = 1;
  int64_t base_width = 64;

  bool operator==(const TimmResNet&) const = default;
};

constexpr int64_t timm_plain_stem = 64;

struct NamedTimmResNet {
  std::string name;
  TimmResNet arguments;
};

// A letter after the name says how the stem and the shortcuts differ, as in resnet50d.
TimmResNet with_letter(TimmResNet net, char letter) {
  net.stem_type = letter == 't' ? "deep_tiered" : "deep";
  net.stem_width = letter == 's' ? 64 : 32;
  net.avg_down = letter == 'd' || letter == 't';
  return net;
}

std::vector<NamedTimmResNet> timm_resnets() {
  std::vector<NamedTimmResNet> all;
  const auto add = [&](const std::string& name, const TimmResNet& net, const std::string& letters = "") {
    all.push_back({name, net});
    for (const char letter : letters) all.push_back({name + letter, with_letter(net, letter)});
  };
  const std::vector<int64_t> of_50{3, 4, 6, 3};
  const std::vector<int64_t> of_101{3, 4, 23, 3};
  add("resnet10t", with_letter({.layers = {1, 1, 1, 1}, .bottleneck = false}, 't'));
  add("resnet14t", with_letter({.layers = {1, 1, 1, 1}}, 't'));
  add("resnet18", {.layers = {2, 2, 2, 2}, .bottleneck = false}, "d");
  add("resnet26", {.layers = {2, 2, 2, 2}}, "dt");
  add("resnet34", {.layers = of_50, .bottleneck = false}, "d");
  add("resnet50", {.layers = of_50}, "cdst");
  add("resnet101", {.layers = of_101}, "cds");
  add("resnet152", {.layers = {3, 8, 36, 3}}, "cds");
  add("resnet200", {.layers = {3, 24, 36, 3}}, "d");
  add("wide_resnet50_2", {.layers = of_50, .base_width = 128});
  add("wide_resnet101_2", {.layers = of_101, .base_width = 128});
  add("resnext50_32x4d", {.layers = of_50, .cardinality = 32, .base_width = 4});
  add("resnext50d_32x4d", with_letter(all.back().arguments, 'd'));
  add("resnext101_64x4d", {.layers = of_101, .cardinality = 64, .base_width = 4});
  for (const int64_t width : {4, 8, 16, 32}) {
    add(text("resnext101_32x", width, 'd'), {.layers = of_101, .cardinality = 32, .base_width = width});
  }
  return all;
}

TimmResNet timm_resnet_in(ModelConfig& config) {
  const std::vector<NamedTimmResNet> all = timm_resnets();
  TimmResNet net = std::ranges::find(all, config.word("architecture", ""), &NamedTimmResNet::name)->arguments;
  net.layers = config.sizes("model_args.layers", net.layers);
  net.channels = config.sizes("model_args.channels", net.channels);
  net.stem_type = config.one_of("model_args.stem_type", {net.stem_type, "", "deep", "deep_tiered"});
  net.stem_width = config.size("model_args.stem_width", net.stem_width);
  net.avg_down = config.is_on("model_args.avg_down", net.avg_down);
  net.cardinality = config.size("model_args.cardinality", net.cardinality);
  net.base_width = config.size("model_args.base_width", net.base_width);
  config.ignore({"model_args.zero_init_last"});
  return net;
}

ModelSettings resnet_from_timm(ModelConfig& config) {
  ModelSettings s = read_timm_keys(config, "avg");
  const TimmResNet net = timm_resnet_in(config);
  s.width = net.stem_type.empty() ? timm_plain_stem : 2 * net.stem_width;
  for (const int64_t inner : net.channels)
    s.hidden.push_back(net.bottleneck ? bottleneck_expansion * inner : inner);
  s.own = {{"blocks", join(net.layers, ",")},
           {"bottleneck", net.bottleneck},
           {"groups", net.cardinality},
           {"group_width", net.base_width},
           {"pooled_shortcut", net.avg_down}};
  if (!net.stem_type.empty()) s.own["stem"] = net.stem_type == "deep" ? "deep" : "tiered";
  return s;
}

// Throws if timm has no such model.
TimmResNet as_timm_resnet(const ModelSettings& settings) {
  const ResNetSettings s(settings);
  const auto require = [](bool holds, const std::string& rule) {
    if (holds) return;
    throw Error(text("in a folder of timm, ", rule, "; export to ONNX, or train the variant transformers"));
  };
  TimmResNet net{.layers = s.blocks,
                 .bottleneck = s.bottleneck,
                 .channels = settings.hidden,
                 .avg_down = s.pooled_shortcut,
                 .cardinality = s.groups,
                 .base_width = s.group_width};
  require(s.blocks.size() == 4, "a resnet has four stages");
  if (s.stem == "plain") {
    require(settings.width == timm_plain_stem, text("a plain stem has a width of ", timm_plain_stem));
  } else {
    require(settings.width % 2 == 0, "a deep stem has an even width");
    net.stem_type = s.stem == "deep" ? "deep" : "deep_tiered";
    net.stem_width = settings.width / 2;
  }
  if (!s.bottleneck) return net;
  for (int64_t& channels : net.channels) {
    require(channels % bottleneck_expansion == 0, "a bottleneck's channels are a multiple of 4");
    channels /= bottleneck_expansion;
  }
  return net;
}

JsonMembers resnet_to_timm(const ModelSettings& settings) {
  const TimmResNet net = as_timm_resnet(settings);
  const int64_t features = settings.hidden.back();
  for (const NamedTimmResNet& known : timm_resnets()) {
    if (known.arguments == net) return timm_keys(settings, known.name, features, {});
  }
  JsonMembers arguments = json_members({{"stem_type", net.stem_type},
                                        {"stem_width", net.stem_width},
                                        {"avg_down", net.avg_down},
                                        {"cardinality", net.cardinality},
                                        {"base_width", net.base_width}});
  arguments["layers"] = json_sizes(net.layers);
  arguments["channels"] = json_sizes(net.channels);
  // JSON cannot name the kind of block, so that comes from the architecture.
  return timm_keys(settings, net.bottleneck ? "resnet50" : "resnet18", features, arguments);
}

std::optional<std::string> resnet_tensor_name(const std::string& stored, const ModelSettings& /*settings*/) {
  // PyTorch's batch norm counts its steps, and reads that count only if it has no momentum.
  if (stored.ends_with(".num_batches_tracked")) return std::nullopt;
  const bool is_of_bare_model = stored.starts_with("embedder.") || stored.starts_with("encoder.");
  return is_of_bare_model ? "resnet." + stored : stored;
}

// A bare model of transformers has no prefix.
std::string resnet_stored_name(const std::string& name, const ModelSettings& settings) {
  if (settings.outputs > 0 || ResNetSettings(settings).has_timm_names) return name;
  return name.substr(name.find('.') + 1);
}

ModelSettings resnet_from_config(ModelConfig& config) {
  return is_timm_config(config) ? resnet_from_timm(config) : resnet_from_transformers(config);
}

JsonMembers resnet_to_config(const ModelSettings& s) {
  return ResNetSettings(s).has_timm_names ? resnet_to_timm(s) : resnet_to_transformers(s);
}

}  // namespace

FolderFormat resnet_folders() {
  FolderFormat format{.model_types = {{.name = "resnet"}},
                      .from_config = resnet_from_config,
                      .to_config = resnet_to_config,
                      .tensor_name = resnet_tensor_name,
                      .stored_name = resnet_stored_name};
  for (const NamedTimmResNet& known : timm_resnets()) format.timm_architectures.push_back(known.name);
  return format;
}

}  // namespace graft::families
