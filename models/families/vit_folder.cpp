// How folders hold a vit: transformers' ViT and Dinov2, bare or as classifiers, and timm's VisionTransformer.

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/error.h"
#include "models/families/folders/activation_key.h"
#include "models/families/folders/labels.h"
#include "models/families/folders/timm_config.h"
#include "models/families/vit.h"

namespace graft::families {
namespace {

// Reads the sizes of a patch and of the images that the positions are for.
void read_patches(ModelConfig& config, const std::string& key, int64_t usual,
                  const std::vector<int64_t>& image, ModelSettings& s) {
  const std::vector<int64_t> patch = config.height_and_width(key, {usual, usual});
  if (patch[0] != patch[1]) config.fail(text(key, " is not square, and Graft needs square patches"));
  s.own["patch"] = patch[0];
  s.own["grid_rows"] = image[0] / patch[0];
  s.own["grid_columns"] = image[1] / patch[0];
  s.input = {s.input[0], image[0], image[1]};
}

int64_t mlp_width_in(ModelConfig& config, const std::string& ratio_key, int64_t width) {
  const double mlp_width = static_cast<double>(width) * config.number(ratio_key, 4);
  if (mlp_width < 1 || mlp_width > ModelSettings::max_size) config.fail(ratio_key + " is out of range");
  return static_cast<int64_t>(mlp_width);
}

// Both libraries round the width down, so a fraction aims half a step above it.
std::string mlp_ratio_text(const VitSettings& s) {
  if (s.mlp_width % s.width == 0) return text(s.mlp_width / s.width);
  return SettingValue((static_cast<double>(s.mlp_width) + 0.5) / static_cast<double>(s.width)).written();
}

// transformers' Dinov2 stretches its positions for any image. The others want those of the images' own grid.
PatchGrid exported_grid(const ModelSettings& settings) {
  const VitSettings s(settings);
  if (s.variant == "dinov2") return s.grid;
  return {.rows = settings.input[1] / s.patch, .columns = settings.input[2] / s.patch};
}

// The size of images that gives the exported grid. The model's own, if it does.
std::vector<int64_t> image_for_grid(const ModelSettings& settings) {
  const int64_t patch = VitSettings(settings).patch;
  const PatchGrid grid = exported_grid(settings);
  const PatchGrid own{.rows = settings.input[1] / patch, .columns = settings.input[2] / patch};
  if (own == grid) return {settings.input[1], settings.input[2]};
  return {grid.rows * patch, grid.columns * patch};
}

// Folders of transformers.

void read_dinov2_keys(ModelConfig& config, ModelSettings& s) {
  s.own["mlp_width"] = mlp_width_in(config, "mlp_ratio", s.width);
  if (config.is_on("use_swiglu_ffn", false)) s.own["activation"] = "swiglu";
  s.own["layer_scale"] = config.number("layerscale_value", 1);
  // The token for masked patches is passed over, so an export has none.
  config.drop("use_mask_token");
  // How transformers trains, and what it gives as the backbone of another model.
  config.ignore({"drop_path_rate", "apply_layernorm", "reshape_hidden_states", "out_features", "out_indices",
                 "stage_names"});
}

ModelSettings vit_from_transformers(ModelConfig& config) {
  const std::string variant = config.word("model_type", "");
  const bool is_dinov2 = variant == "dinov2";
  ModelSettings s;
  s.input = {config.size("num_channels", 3)};
  s.outputs = head_size(config, "ForImageClassification");
  s.width = config.size("hidden_size", 768);
  s.layers = config.size("num_hidden_layers", 12);
  s.heads = config.size("num_attention_heads", 12);
  s.dropout = config.number("hidden_dropout_prob", 0);
  s.own = {{"variant", variant},
           {"activation", activation_in(config)},
           {"norm_epsilon", config.number("layer_norm_eps", is_dinov2 ? 1e-6 : 1e-12)},
           {"qkv_bias", config.is_on("qkv_bias", true)},
           {"attention_dropout", config.number("attention_probs_dropout_prob", 0)}};
  read_patches(config, "patch_size", is_dinov2 ? 14 : 16, config.height_and_width("image_size", {224, 224}),
               s);
  config.require("head_dim", s.width / s.heads);

  if (is_dinov2) {
    read_dinov2_keys(config, s);
  } else {
    s.own["mlp_width"] = config.size("intermediate_size", 3072);
    // Other heads than the classifier.
    config.ignore({"encoder_stride", "pooler_output_size", "pooler_act"});
  }
  return s;
}

JsonMembers vit_to_transformers(const ModelSettings& settings) {
  const VitSettings s(settings);
  const bool has_swiglu = s.activation == "swiglu";
  JsonMembers config = json_members({{"model_type", s.variant},
                                     {"num_channels", settings.input[0]},
                                     {"hidden_size", s.width},
                                     {"num_hidden_layers", settings.layers},
                                     {"num_attention_heads", s.heads},
                                     {"hidden_dropout_prob", s.dropout},
                                     {"attention_probs_dropout_prob", s.attention_dropout},
                                     {"hidden_act", hidden_act_for(has_swiglu ? "silu" : s.activation)},
                                     {"layer_norm_eps", s.norm_epsilon},
                                     {"qkv_bias", s.qkv_bias},
                                     {"patch_size", s.patch}});
  const std::vector<int64_t> image = image_for_grid(settings);
  config["image_size"] = image[0] == image[1] ? text(image[0]) : json_sizes(image);

  const std::string family = s.variant == "dinov2" ? "Dinov2" : "ViT";
  config["architectures"] = json_list({family + (settings.outputs > 0 ? "ForImageClassification" : "Model")});
  if (s.variant != "dinov2") {
    config["intermediate_size"] = text(s.mlp_width);
    return config;
  }
  if (s.grid.rows != s.grid.columns) throw Error("transformers' Dinov2 needs a square grid of positions");
  config["mlp_ratio"] = mlp_ratio_text(s);
  config.merge(json_members(
      {{"use_swiglu_ffn", has_swiglu}, {"layerscale_value", s.layer_scale}, {"use_mask_token", false}}));
  return config;
}

// Folders of timm.

struct TimmVitSize {
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;

  bool operator==(const TimmVitSize&) const = default;
};

struct TimmVit {
  std::string name;
  TimmVitSize size;
  int64_t patch = 0;
  /// The side of the images that it is named after.
  int64_t side = 0;
  double layer_scale = 0;
};

constexpr double timm_vit_epsilon = 1e-6;

std::vector<TimmVit> timm_vits() {
  std::vector<TimmVit> all;
  const auto add = [&](const std::string& name, TimmVitSize size, const std::vector<int64_t>& patches) {
    for (const int64_t patch : patches) {
      const std::string start = text("vit_", name, "_patch", patch);
      all.push_back({.name = start + "_224", .size = size, .patch = patch, .side = 224});
      if (patch >= 16) all.push_back({.name = start + "_384", .size = size, .patch = patch, .side = 384});
    }
  };
  const auto add_dinov2 = [&](const std::string& name, TimmVitSize size) {
    const std::string full = text("vit_", name, "_patch14_dinov2");
    all.push_back({.name = full, .size = size, .patch = 14, .side = 518, .layer_scale = 1e-5});
  };
  constexpr TimmVitSize small{.width = 384, .layers = 12, .heads = 6};
  constexpr TimmVitSize base{.width = 768, .layers = 12, .heads = 12};
  constexpr TimmVitSize large{.width = 1024, .layers = 24, .heads = 16};
  add("tiny", {.width = 192, .layers = 12, .heads = 3}, {16});
  add("small", small, {8, 16, 32});
  add("base", base, {8, 16, 32});
  add("large", large, {14, 16, 32});
  add("huge", {.width = 1280, .layers = 32, .heads = 16}, {14});
  add_dinov2("small", small);
  add_dinov2("base", base);
  add_dinov2("large", large);
  return all;
}

ModelSettings vit_from_timm(ModelConfig& config) {
  const std::vector<TimmVit> all = timm_vits();
  const TimmVit& named = *std::ranges::find(all, config.word("architecture", ""), &TimmVit::name);
  ModelSettings s = read_timm_keys(config, "token");
  s.dropout = 0;  // timm's drop_rate is that of the head alone, and the setting is not.
  s.width = config.size("model_args.embed_dim", named.size.width);
  s.layers = config.size("model_args.depth", named.size.layers);
  s.heads = config.size("model_args.num_heads", named.size.heads);
  s.own = {{"variant", "timm"},
           {"mlp_width", mlp_width_in(config, "model_args.mlp_ratio", s.width)},
           {"norm_epsilon", timm_vit_epsilon},
           {"qkv_bias", config.is_on("model_args.qkv_bias", true)},
           {"layer_scale", config.number("model_args.init_values", named.layer_scale)}};
  const std::vector<int64_t> image = config.height_and_width("model_args.img_size", {s.input[1], s.input[2]});
  read_patches(config, "model_args.patch_size", named.patch, image, s);
  return s;
}

JsonMembers vit_to_timm(const ModelSettings& settings) {
  const VitSettings s(settings);
  if (s.activation != "gelu" || s.norm_epsilon != timm_vit_epsilon) {
    throw Error(
        "in a folder of timm, a vit has the activation gelu and a norm_epsilon of 1e-6; export to ONNX");
  }
  const TimmVitSize size{.width = s.width, .layers = settings.layers, .heads = s.heads};
  const std::vector<int64_t> image = image_for_grid(settings);
  JsonMembers arguments{{"img_size", json_sizes(image)}};
  if (s.mlp_width != 4 * s.width) arguments["mlp_ratio"] = mlp_ratio_text(s);
  if (!s.qkv_bias) arguments["qkv_bias"] = "false";

  for (const TimmVit& known : timm_vits()) {
    const bool has_its_patches = known.patch == s.patch && known.side == image[0];
    if (known.size == size && has_its_patches && known.layer_scale == s.layer_scale) {
      return timm_keys(settings, known.name, s.width, arguments);
    }
  }
  arguments.merge(json_members(
      {{"embed_dim", s.width}, {"depth", settings.layers}, {"num_heads", s.heads}, {"patch_size", s.patch}}));
  if (s.layer_scale != 0) arguments["init_values"] = SettingValue(s.layer_scale).written();
  return timm_keys(settings, "vit_base_patch16_224", s.width, arguments);
}

std::optional<std::string> vit_tensor_name(const std::string& stored, const ModelSettings& settings) {
  const std::string& variant = settings.own.at("variant").written();
  if (variant == "timm" || stored.starts_with("classifier.")) return stored;
  const std::string prefix = variant + '.';
  const std::string name = stored.starts_with(prefix) ? stored.substr(prefix.size()) : stored;
  // What only pretraining reads. No classifier reads the pooler.
  if (name == "embeddings.mask_token" || name.starts_with("pooler.") || name.starts_with("decoder.")) {
    return std::nullopt;
  }
  return prefix + name;
}

// A bare model of transformers has no prefix.
std::string vit_stored_name(const std::string& name, const ModelSettings& settings) {
  if (settings.outputs > 0 || settings.own.at("variant") == "timm") return name;
  return name.substr(name.find('.') + 1);
}

Tensor vit_stored_value(const Tensor& tensor, const ModelSettings& settings) {
  const bool is_positions = tensor.name() == "pos_embed" || tensor.name().ends_with(".position_embeddings");
  return is_positions ? vit_positions(tensor, VitSettings(settings).grid, exported_grid(settings)) : tensor;
}

// transformers 5 keeps the names in files, and has others in memory.
std::optional<std::string> vit_module_name(const std::string& layer, const ModelSettings& settings) {
  if (layer.ends_with("mlp.weights_in")) return std::nullopt;  // It is split in two.
  std::string name = layer;
  const auto replace = [&](std::string_view in_files, std::string_view in_memory) {
    const size_t place = name.find(in_files);
    if (place != std::string::npos) name.replace(place, in_files.size(), in_memory);
  };
  if (settings.own.at("variant") == "vit") replace("encoder.layer.", "layers.");
  replace("attention.attention.query", "attention.q_proj");
  replace("attention.attention.key", "attention.k_proj");
  replace("attention.attention.value", "attention.v_proj");
  replace("attention.output.dense", "attention.o_proj");
  replace("intermediate.dense", "mlp.fc1");
  replace("output.dense", "mlp.fc2");
  replace("mlp.weights_out", "mlp.down_proj");
  return name;
}

ModelSettings vit_from_config(ModelConfig& config) {
  return is_timm_config(config) ? vit_from_timm(config) : vit_from_transformers(config);
}

JsonMembers vit_to_config(const ModelSettings& s) {
  return s.own.at("variant") == "timm" ? vit_to_timm(s) : vit_to_transformers(s);
}

}  // namespace

FolderFormat vit_folders() {
  FolderFormat format{.model_types = {{.name = "vit"}, {.name = "dinov2"}},
                      .from_config = vit_from_config,
                      .to_config = vit_to_config,
                      .tensor_name = vit_tensor_name,
                      .stored_name = vit_stored_name,
                      .stored_value = vit_stored_value,
                      .module_name = vit_module_name};
  for (const TimmVit& known : timm_vits()) format.timm_architectures.push_back(known.name);
  return format;
}

}  // namespace graft::families
