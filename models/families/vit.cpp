// vit: the vision transformer. It cuts an image into square patches, embeds each, puts a class token in front
// and adds learnt positions. Then come `layers` blocks of `width` with `heads` heads, and a norm. The head
// reads the class token and, in DINOv2, the mean patch too. The defaults make ViT-S/16.

#include "models/families/vit.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "models/families/table.h"
#include "models/layers/attention_heads.h"
#include "models/layers/conv.h"
#include "models/layers/linear.h"
#include "models/layers/named_activation.h"
#include "models/layers/norm.h"
#include "ops/ops.h"

namespace graft::families {
namespace {

// What a variant's library calls the parts.
struct VitNames {
  std::string class_token;
  std::string positions;
  std::string patches;
  std::string blocks;
  std::string norm;
  std::string head;

  // Within a block.
  std::string attention_norm = "norm1";
  /// One layer for each of queries, keys and values, or one for all three.
  std::vector<std::string> projections = {"attention.attention.query", "attention.attention.key",
                                          "attention.attention.value"};
  std::string mixer = "attention.output.dense";
  std::string attention_scale = "layer_scale1.lambda1";
  std::string mlp_norm = "norm2";
  std::string up = "mlp.fc1";
  std::string down = "mlp.fc2";
  std::string mlp_scale = "layer_scale2.lambda1";
};

VitNames vit_names(const VitSettings& s) {
  if (s.variant == "timm") {
    return {.class_token = "cls_token",
            .positions = "pos_embed",
            .patches = "patch_embed.proj",
            .blocks = "blocks",
            .norm = "norm",
            .head = "head",
            .projections = {"attn.qkv"},
            .mixer = "attn.proj",
            .attention_scale = "ls1.gamma",
            .mlp_scale = "ls2.gamma"};
  }
  VitNames names{.class_token = s.variant + ".embeddings.cls_token",
                 .positions = s.variant + ".embeddings.position_embeddings",
                 .patches = s.variant + ".embeddings.patch_embeddings.projection",
                 .blocks = s.variant + ".encoder.layer",
                 .norm = s.variant + ".layernorm",
                 .head = "classifier"};
  if (s.variant == "vit") {
    names.attention_norm = "layernorm_before";
    names.mlp_norm = "layernorm_after";
    names.up = "intermediate.dense";
    names.down = "output.dense";
  } else if (s.activation == "swiglu") {
    names.up = "mlp.weights_in";
    names.down = "mlp.weights_out";
  }
  return names;
}

// Of all weights and embeddings, as in transformers and timm.
Initializer vit_init() { return init::normal(0.02); }

Linear vit_linear(const Scope& scope, int64_t inputs, int64_t outputs, bool bias = true) {
  return {scope, outputs, {.inputs = inputs, .bias = bias, .init = vit_init()}};
}

// Tokens are [n, length, width], and the class token is the first.
constexpr int token_axis = 1;

// From images [n, channels, height, width] to tokens. Pixels past the last whole patch are not read.
class VitEmbedding {
 public:
  VitEmbedding(const Scope& scope, const VitSettings& s, const VitNames& names, int64_t colours)
      : s_(s),
        class_token_(scope.param(names.class_token, table_of(1), vit_init())),
        positions_(scope.param(names.positions, table_of(1 + s.grid.patches()), vit_init())),
        patches_(scope / names.patches, s.width, {s.patch, s.patch},
                 {.inputs = colours, .stride = s.patch, .init = vit_init()}) {}

  Tensor operator()(const Tensor& images) const {
    const Tensor planes = patches_(images);
    const Size samples = planes.size(0);
    const PatchGrid grid{.rows = planes.size(2).number(), .columns = planes.size(3).number()};
    const Tensor channels_last = permute(planes, {0, 2, 3, 1});
    const Tensor patches =
        reshape(channels_last, Shape{.batch = {samples, grid.patches()}, .output = {s_.width}});

    const Tensor class_vector = reshape(class_token_, Shape{.output = {s_.width}});
    const Tensor class_tokens = broadcast_to(class_vector, {.batch = {samples, 1}, .output = {s_.width}});
    const Tensor tokens = concat({class_tokens, patches}, token_axis);
    return (tokens + positions_for(grid)).named("embedded");
  }

 private:
  OpenShape table_of(int64_t rows) const { return {.input = Row{}, .output = {1, rows, s_.width}}; }

  // With their length in the batch row, as the tokens' is, the positions broadcast over the samples.
  Tensor positions_for(PatchGrid grid) const {
    const Tensor table = vit_positions(positions_, s_.grid, grid);
    return reshape(table, Shape{.batch = {1 + grid.patches()}, .output = {s_.width}});
  }

  VitSettings s_;
  Tensor class_token_;
  Tensor positions_;
  Conv patches_;
};

class VitAttention {
 public:
  VitAttention(const Scope& block, const VitSettings& s, const VitNames& names)
      : name_(block.name("attention")),
        heads_(s.heads),
        dropout_(s.attention_dropout),
        projections_(declare_projections(block, s, names)),
        mixer_(vit_linear(block / names.mixer, s.width, s.width)) {}

  Tensor operator()(const Tensor& x, Mode mode) const {
    const std::vector<Tensor> parts = project(x);
    const Tensor queries = split_heads(parts[0], heads_).named(name_ + ".queries");
    const Tensor keys = split_heads(parts[1], heads_).named(name_ + ".keys");
    const Tensor values = split_heads(parts[2], heads_).named(name_ + ".values");
    const Tensor mixed = attention(queries, keys, values, {.dropout = dropout_, .mode = mode}).named(name_);
    return mixer_(join_heads(mixed));
  }

 private:
  static std::vector<Linear> declare_projections(const Scope& block, const VitSettings& s,
                                                 const VitNames& names) {
    const int64_t outputs = 3 * s.width / std::ssize(names.projections);
    std::vector<Linear> layers;
    for (const std::string& name : names.projections) {
      layers.push_back(vit_linear(block / name, s.width, outputs, s.qkv_bias));
    }
    return layers;
  }

  // The queries, the keys and the values.
  std::vector<Tensor> project(const Tensor& x) const {
    if (projections_.size() == 1) return chunk(projections_[0](x), 3);
    return {projections_[0](x), projections_[1](x), projections_[2](x)};
  }

  std::string name_;
  int64_t heads_;
  double dropout_;
  std::vector<Linear> projections_;
  Linear mixer_;
};

// SwiGLU has three matrices, so DINOv2 makes it two thirds as wide, rounded up to a multiple of 8.
int64_t vit_inner_width(const VitSettings& s) {
  return s.activation == "swiglu" ? (s.mlp_width * 2 / 3 + 7) / 8 * 8 : s.mlp_width;
}

class VitMlp {
 public:
  VitMlp(const Scope& block, const VitSettings& s, const VitNames& names)
      : activation_(s.activation),
        up_(vit_linear(block / names.up, s.width, (activation_ == "swiglu" ? 2 : 1) * vit_inner_width(s))),
        down_(vit_linear(block / names.down, vit_inner_width(s), s.width)) {}

  Tensor operator()(const Tensor& x) const { return down_(activated(up_(x))); }

 private:
  Tensor activated(const Tensor& x) const {
    if (activation_ != "swiglu") return activate(x, activation_);
    const std::vector<Tensor> halves = chunk(x, 2);
    return silu(halves[0]) * halves[1];
  }

  std::string activation_;
  Linear up_;
  Linear down_;
};

// x + scale * attention(norm(x)), and then x + scale * mlp(norm(x)).
class VitBlock {
 public:
  VitBlock(const Scope& scope, const VitSettings& s, const VitNames& names)
      : name_(scope.name()),
        dropout_(s.dropout),
        attention_norm_(scope / names.attention_norm, s.width, {.epsilon = s.norm_epsilon}),
        attention_(scope, s, names),
        mlp_norm_(scope / names.mlp_norm, s.width, {.epsilon = s.norm_epsilon}),
        mlp_(scope, s, names) {
    if (s.layer_scale == 0) return;
    const OpenShape vector{.input = Row{}, .output = {s.width}};
    attention_scale_ = scope.param(names.attention_scale, vector, init::constant(s.layer_scale));
    mlp_scale_ = scope.param(names.mlp_scale, vector, init::constant(s.layer_scale));
  }

  Tensor operator()(const Tensor& x, Mode mode) const {
    const auto change = [&](const Tensor& branch, const Tensor& scale) {
      return dropout(scale ? branch * scale : branch, dropout_, mode);
    };
    const Tensor from_attention = change(attention_(attention_norm_(x), mode), attention_scale_);
    const Tensor attended = (x + from_attention).named(name_ + ".attended");
    const Tensor from_mlp = change(mlp_(mlp_norm_(attended)), mlp_scale_);
    return (attended + from_mlp).named(name_);
  }

 private:
  std::string name_;
  double dropout_;
  LayerNorm attention_norm_;
  VitAttention attention_;
  LayerNorm mlp_norm_;
  VitMlp mlp_;
  Tensor attention_scale_;
  Tensor mlp_scale_;
};

std::vector<VitBlock> vit_blocks(const Scope& scope, int64_t count, const VitSettings& s,
                                 const VitNames& names) {
  std::vector<VitBlock> blocks;
  while (std::ssize(blocks) < count) blocks.emplace_back(scope / blocks.size(), s, names);
  return blocks;
}

class Vit final : public Model {
 public:
  Vit(const Scope& scope, const ModelSettings& settings)
      : Vit(scope, settings, VitSettings(settings), vit_names(VitSettings(settings))) {}

  const Linear* output_layer() const override { return head_ ? &*head_ : nullptr; }

 private:
  Vit(const Scope& scope, const ModelSettings& settings, const VitSettings& s, const VitNames& names)
      : Model(scope.graph(), settings),
        reads_patches_(s.variant == "dinov2" && settings.outputs != 0),
        embedding_(scope, s, names, settings.input[0]),
        blocks_(vit_blocks(scope / names.blocks, settings.layers, s, names)),
        norm_(scope / names.norm, s.width, {.epsilon = s.norm_epsilon}) {
    if (settings.outputs == 0) return;
    head_ = vit_linear(scope / names.head, (reads_patches_ ? 2 : 1) * s.width, settings.outputs);
  }

  Tensor forward(const Tensor& x, Mode mode) const override {
    return forward_head(forward_trunk(x, mode), mode);
  }

  Tensor forward_trunk(const Tensor& x, Mode mode) const override {
    Tensor h = dropout(embedding_(x), settings().dropout, mode);
    for (const VitBlock& block : blocks_) h = block(h, mode);
    const Tensor tokens = norm_(h);
    Tensor class_token = pick(tokens, token_axis, 0);
    if (!reads_patches_) return class_token;
    const Tensor patches = slice(tokens, token_axis, {.start = 1});
    return concat({class_token, mean(patches, {.axes = {token_axis}})});
  }

  Tensor forward_head(const Tensor& features, Mode /*mode*/) const override {
    return head_ ? (*head_)(features) : features;
  }

  bool reads_patches_;
  VitEmbedding embedding_;
  std::vector<VitBlock> blocks_;
  LayerNorm norm_;
  std::optional<Linear> head_;
};

// Its settings. A 0 among these follows from others.

OwnSettings vit_defaults() {
  return {{"variant", "vit"},        {"patch", 16},      {"grid_rows", 0},
          {"grid_columns", 0},       {"mlp_width", 0},   {"activation", "gelu"},
          {"norm_epsilon", 1e-6},    {"qkv_bias", true}, {"layer_scale", 0.0},
          {"attention_dropout", 0.0}};
}

void derive_vit(const ModelSettings& /*asked*/, ModelSettings& all) {
  const auto fill_in = [&](const char* name, const SettingValue& value) {
    if (all.own.at(name).number() == 0) all.own[name] = value;
  };
  constexpr int64_t mlp_expansion = 4;
  fill_in("mlp_width", mlp_expansion * std::clamp<int64_t>(all.width, 0, ModelSettings::max_size));
  if (all.own.at("variant") == "dinov2") fill_in("layer_scale", 1.0);

  const int64_t patch = all.own.at("patch").integer();
  if (patch < 1 || all.input.size() != 3) return;  // The checks refuse both.
  fill_in("grid_rows", all.input[1] / patch);
  fill_in("grid_columns", all.input[2] / patch);
}

void check_vit_sizes(const ModelSettings& settings, const VitSettings& s, const OptionChecks& checks) {
  checks.at_least("patch", s.patch, 1);
  if (s.patch > std::min(settings.input[1], settings.input[2])) {
    checks.fail(text("a patch of ", s.patch, " pixels does not fit into images of ", settings.input[1],
                     " by ", settings.input[2]));
  }
  // Far above real use, and low enough that the number of patches cannot overflow.
  constexpr int64_t longest = 4096;
  if (std::min(s.grid.rows, s.grid.columns) < 1 || std::max(s.grid.rows, s.grid.columns) > longest) {
    checks.fail(text("grid_rows and grid_columns must be from 1 to ", longest));
  }
  if (s.mlp_width < 2 || s.mlp_width > ModelSettings::max_size) {
    checks.fail(text("mlp_width must be from 2 to ", ModelSettings::max_size, ", not ", s.mlp_width));
  }
  if (s.width % s.heads != 0) {
    checks.fail(text("a width of ", s.width, " cannot be split into ", s.heads, " heads"));
  }
}

void check_vit(const ModelSettings& settings, const OptionChecks& checks) {
  settings.require_one_of("variant", {"vit", "dinov2", "timm"});
  std::vector<std::string> activations = activation_names();
  activations.emplace_back("swiglu");
  settings.require_one_of("activation", activations);
  const VitSettings s(settings);
  check_vit_sizes(settings, s, checks);
  checks.at_least("norm_epsilon", s.norm_epsilon, 0)
      .at_least("layer_scale", s.layer_scale, 0)
      .fraction("attention_dropout", s.attention_dropout);
  if (s.variant == "vit" && s.layer_scale != 0) checks.fail("the variant vit has no layer_scale");
  if (s.variant != "dinov2" && s.activation == "swiglu") checks.fail("swiglu is only for the variant dinov2");
}

TrainingDefaults vit_training(const TrainingCase& job) {
  if (!job.fine_tunes) {
    return {.batch = 32, .epochs = 30, .lr = 5e-4, .weight_decay = 0.05, .clip = 1, .warmup_share = 0.1};
  }
  // DINOv2's weights, whose layers are scaled, are the more easily spoilt.
  if (VitSettings(job.model).layer_scale != 0) return image_tuning(job, {.for_few = 2e-6, .for_many = 2e-5});
  return image_tuning(job, {.for_few = 1e-5, .for_many = 5e-5});
}

}  // namespace

VitSettings::VitSettings(const ModelSettings& s)
    : variant(s.own.at("variant").written()),
      width(s.width),
      heads(s.heads),
      patch(s.own.at("patch").integer()),
      grid{.rows = s.own.at("grid_rows").integer(), .columns = s.own.at("grid_columns").integer()},
      mlp_width(s.own.at("mlp_width").integer()),
      activation(s.own.at("activation").written()),
      norm_epsilon(s.own.at("norm_epsilon").number()),
      qkv_bias(s.own.at("qkv_bias").is_on()),
      layer_scale(s.own.at("layer_scale").number()),
      dropout(s.dropout),
      attention_dropout(s.own.at("attention_dropout").number()) {}

Tensor vit_positions(const Tensor& positions, PatchGrid from, PatchGrid to) {
  if (from == to) return positions;
  const std::vector<Tensor> parts = split(squeeze(positions, 0), {1, from.patches()}, 0);
  return unsqueeze(concat({parts[0], resized_positions(parts[1], from, to)}, 0), 0);
}

Family vit() {
  return {
      .name = "vit",
      .takes = SampleKind::images,
      .defaults = {.layers = 12, .heads = 6, .width = 384, .own = vit_defaults()},
      .takes_any_size = true,
      .decays_only_matrices = true,
      .head_layers = {"head", "classifier"},
      .derive = derive_vit,
      .check = check_vit,
      .build = construct<Vit>,
      .training = vit_training,
      .folder = vit_folders(),
  };
}

}  // namespace graft::families
