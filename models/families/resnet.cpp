// resnet: a stem of `width` channels that shrinks the image to a quarter, stages of residual blocks with the
// channels of `hidden`, global average pooling and a linear head. Each stage after the first halves the
// image's height and width. The defaults make ResNet-18. Names are timm's, or transformers'.

#include "models/families/resnet.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "framework/base/parse_number.h"
#include "framework/io/file_error.h"
#include "models/families/table.h"
#include "models/layers/conv_norm.h"
#include "models/layers/linear.h"
#include "ops/ops.h"

namespace graft::families {
namespace {

// The `group_width` at which a block of one group has its usual width.
constexpr int64_t usual_group_width = 64;

// Empty unless the text is like "3,4,6,3".
std::vector<int64_t> block_counts(std::string_view written) {
  std::vector<int64_t> counts;
  while (true) {
    const size_t comma = written.find(',');
    const int64_t count = parse_number<int64_t>(written.substr(0, comma)).value_or(0);
    if (count < 1 || count > ModelSettings::max_layers) return {};
    counts.push_back(count);
    if (comma == std::string_view::npos) return counts;
    written.remove_prefix(comma + 1);
  }
}

// Names.

ConvNormScopes in_transformers(const Scope& layer) {
  return {.conv = layer / "convolution", .norm = layer / "normalization"};
}

// timm numbers the modules of a sequence, those without weights too.
ConvNormScopes in_sequence(const Scope& sequence, size_t first) {
  return {.conv = sequence / first, .norm = sequence / (first + 1)};
}

Scope block_scope(const Scope& model, const ResNetSettings& s, size_t stage, size_t block) {
  if (s.has_timm_names) return model / text("layer", stage + 1) / block;
  return model / "resnet" / "encoder" / "stages" / stage / "layers" / block;
}

ConvNormScopes branch_scopes(const Scope& block, const ResNetSettings& s, size_t layer) {
  if (!s.has_timm_names) return in_transformers(block / "layer" / layer);
  return {.conv = block / text("conv", layer + 1), .norm = block / text("bn", layer + 1)};
}

ConvNormScopes shortcut_scopes(const Scope& block, const ResNetSettings& s) {
  if (!s.has_timm_names) return in_transformers(block / "shortcut");
  return in_sequence(block / "downsample", s.pooled_shortcut ? 1 : 0);
}

// Layers.

// He's initialisation, which keeps the variance of gradients the same from layer to layer.
ConvNorm resnet_layer(const ConvNormScopes& scopes, ConvNormOptions options) {
  const auto fan_out = static_cast<double>(options.channels * options.window * options.window);
  options.init = init::normal(std::sqrt(2 / fan_out));
  return {scopes, options};
}

// One 7x7 convolution, or three of 3x3.
std::vector<ConvNorm> resnet_stem(const Scope& model, const ModelSettings& settings) {
  const ResNetSettings s(settings);
  const int64_t colours = settings.input[0];
  const int64_t width = settings.width;
  if (s.stem == "plain") {
    const ConvNormScopes scopes = s.has_timm_names
                                      ? branch_scopes(model, s, 0)
                                      : in_transformers(model / "resnet" / "embedder" / "embedder");
    return {resnet_layer(scopes, {.inputs = colours, .channels = width, .window = 7, .stride = 2})};
  }
  const int64_t middle = width / 2;
  const int64_t first = s.stem == "tiered" ? 3 * (middle / 4) : middle;
  const Scope sequence = model / "conv1";
  const ConvNormScopes last{.conv = sequence / 6, .norm = model / "bn1"};
  return {resnet_layer(in_sequence(sequence, 0), {.inputs = colours, .channels = first, .stride = 2}),
          resnet_layer(in_sequence(sequence, 3), {.inputs = first, .channels = middle}),
          resnet_layer(last, {.inputs = middle, .channels = width})};
}

// Averages squares of 2x2. An odd last row or column is averaged by itself.
Tensor averaged_to_half(Tensor x) {
  for (const int axis : {2, 3}) {
    if (x.size(axis).number() % 2 != 0) x = concat({x, slice(x, axis, {.start = -1})}, axis);
  }
  return avg_pool2d(x);
}

struct ResNetBlockSizes {
  int64_t inputs = 0;
  int64_t channels = 0;
  int64_t stride = 1;
};

// A basic block has two 3x3 convolutions. A bottleneck narrows with 1x1, convolves with 3x3, and widens
// again.
std::vector<ConvNormOptions> branch_layers(const ResNetSettings& s, const ResNetBlockSizes& block) {
  const int64_t inner = s.inner_channels(block.channels);
  if (!s.bottleneck) {
    return {{.inputs = block.inputs, .channels = inner, .stride = block.stride},
            {.inputs = inner, .channels = block.channels}};
  }
  std::vector<ConvNormOptions> layers{{.inputs = block.inputs, .channels = inner, .window = 1},
                                      {.inputs = inner, .channels = inner, .groups = s.groups},
                                      {.inputs = inner, .channels = block.channels, .window = 1}};
  layers[s.stride_in_first_conv ? 0 : 1].stride = block.stride;
  return layers;
}

class ResNetBlock {
 public:
  ResNetBlock(const Scope& scope, const ResNetSettings& s, const ResNetBlockSizes& sizes)
      : name_(scope.name()), pools_shortcut_(s.pooled_shortcut && sizes.stride != 1) {
    for (const ConvNormOptions& layer : branch_layers(s, sizes)) {
      branch_.push_back(resnet_layer(branch_scopes(scope, s, branch_.size()), layer));
    }
    if (sizes.inputs == sizes.channels && sizes.stride == 1) return;
    const int64_t stride = pools_shortcut_ ? 1 : sizes.stride;
    shortcut_ =
        resnet_layer(shortcut_scopes(scope, s),
                     {.inputs = sizes.inputs, .channels = sizes.channels, .window = 1, .stride = stride});
  }

  Tensor operator()(const Tensor& x, Mode mode) const {
    Tensor change = branch_.front()(x, mode);
    for (size_t i = 1; i < branch_.size(); ++i) change = branch_[i](relu(change), mode);

    Tensor kept = pools_shortcut_ ? averaged_to_half(x) : x;
    if (shortcut_) kept = (*shortcut_)(kept, mode);
    return relu(change + kept).named(name_);
  }

 private:
  std::string name_;
  bool pools_shortcut_;
  std::vector<ConvNorm> branch_;
  std::optional<ConvNorm> shortcut_;
};

std::vector<ResNetBlock> resnet_blocks(const Scope& model, const ModelSettings& settings) {
  const ResNetSettings s(settings);
  std::vector<ResNetBlock> blocks;
  int64_t inputs = settings.width;
  for (size_t stage = 0; stage < s.blocks.size(); ++stage) {
    const bool halves = stage > 0 || s.stride_in_first_stage;
    for (int64_t block = 0; block < s.blocks[stage]; ++block) {
      const ResNetBlockSizes sizes{
          .inputs = inputs, .channels = settings.hidden[stage], .stride = halves && block == 0 ? 2 : 1};
      blocks.emplace_back(block_scope(model, s, stage, block), s, sizes);
      inputs = sizes.channels;
    }
  }
  return blocks;
}

class ResNet final : public Model {
 public:
  ResNet(const Scope& scope, const ModelSettings& s)
      : Model(scope.graph(), s), stem_(resnet_stem(scope, s)), blocks_(resnet_blocks(scope, s)) {
    if (s.outputs == 0) return;
    const Scope head = ResNetSettings(s).has_timm_names ? scope / "fc" : scope / "classifier" / 1;
    head_.emplace(head, s.outputs, LinearOptions{.inputs = s.hidden.back()});
  }

  const Linear* output_layer() const override { return head_ ? &*head_ : nullptr; }

 private:
  Tensor forward(const Tensor& x, Mode mode) const override {
    return forward_head(forward_trunk(x, mode), mode);
  }

  Tensor forward_trunk(const Tensor& x, Mode mode) const override {
    Tensor h = x;
    for (const ConvNorm& layer : stem_) h = relu(layer(h, mode));
    h = max_pool2d(h, {.window = 3, .stride = 2, .padding = 1}).named("maxpool");
    for (const ResNetBlock& block : blocks_) h = block(h, mode);
    return global_avg_pool(h).named("pooled");
  }

  Tensor forward_head(const Tensor& features, Mode mode) const override {
    return head_ ? (*head_)(dropout(features, settings().dropout, mode)) : features;
  }

  std::vector<ConvNorm> stem_;
  std::vector<ResNetBlock> blocks_;
  std::optional<Linear> head_;
};

// Its settings.

OwnSettings resnet_defaults() {
  return {{"variant", "timm"},
          {"blocks", "2,2,2,2"},
          {"bottleneck", false},
          {"groups", 1},
          {"group_width", usual_group_width},
          {"stem", "plain"},
          {"pooled_shortcut", false},
          {"stride_in_first_stage", false},
          {"stride_in_first_conv", false}};
}

// The first stage is as wide as the stem, or a bottleneck's expansion of that. Each later one doubles it.
void derive_resnet(const ModelSettings& asked, ModelSettings& all) {
  if (!asked.hidden.empty()) return;
  const ResNetSettings s(all);
  int64_t channels = std::clamp<int64_t>(all.width, 0, ModelSettings::max_size);
  if (s.bottleneck) channels *= bottleneck_expansion;
  all.hidden.clear();
  while (all.hidden.size() < s.blocks.size()) {
    all.hidden.push_back(channels);
    if (channels <= ModelSettings::max_size) channels *= 2;
  }
}

void check_resnet_stages(const ModelSettings& settings, const ResNetSettings& s, const OptionChecks& checks) {
  const int64_t all_blocks = std::accumulate(s.blocks.begin(), s.blocks.end(), int64_t{0});
  if (all_blocks < 1 || all_blocks > ModelSettings::max_layers) {
    checks.fail(text("blocks must give each stage's number of blocks, as in 3,4,6,3, and at most ",
                     ModelSettings::max_layers, " in all, not ",
                     in_quotes(settings.own.at("blocks").written())));
  }
  if (settings.hidden.size() != s.blocks.size()) {
    checks.fail(text("hidden has the channels of ", settings.hidden.size(), " stages, and blocks has ",
                     s.blocks.size(), " stages"));
  }
  // Far above real use, and low enough that the channels cannot overflow.
  constexpr int64_t most = 4096;
  if (std::min(s.groups, s.group_width) < 1 || std::max(s.groups, s.group_width) > most) {
    checks.fail(text("groups and group_width must be from 1 to ", most));
  }
  for (const int64_t channels : settings.hidden) {
    if (s.inner_channels(channels) < 1) checks.fail(text(channels, " channels are too few for a bottleneck"));
  }
}

void check_resnet(const ModelSettings& settings, const OptionChecks& checks) {
  settings.require_one_of("variant", {"timm", "transformers"});
  settings.require_one_of("stem", {"plain", "deep", "tiered"});
  const ResNetSettings s(settings);
  check_resnet_stages(settings, s, checks);

  constexpr int64_t narrowest_deep_stem = 8;
  if (s.stem != "plain") checks.at_least("the width of a deep stem", settings.width, narrowest_deep_stem);

  const auto refuse_changed = [&](const std::vector<std::string>& names, const std::string& owner) {
    for (const std::string& name : names) {
      if (settings.own.at(name) != resnet_defaults().at(name))
        checks.fail(text(name, " is only for ", owner));
    }
  };
  if (!s.bottleneck) refuse_changed({"groups", "group_width", "stride_in_first_conv"}, "bottleneck blocks");
  if (s.has_timm_names) {
    refuse_changed({"stride_in_first_stage", "stride_in_first_conv"}, "the variant transformers");
  } else {
    refuse_changed({"groups", "group_width", "stem", "pooled_shortcut"}, "the variant timm");
  }
}

TrainingDefaults resnet_training(const TrainingCase& job) {
  if (job.fine_tunes) return image_tuning(job, {.for_few = 1e-5, .for_many = 5e-4});
  return {
      .batch = 32, .epochs = 30, .least_steps = 500, .lr = 2e-3, .weight_decay = 0.05, .warmup_share = 0.05};
}

}  // namespace

ResNetSettings::ResNetSettings(const ModelSettings& s)
    : has_timm_names(s.own.at("variant") == "timm"),
      blocks(block_counts(s.own.at("blocks").written())),
      bottleneck(s.own.at("bottleneck").is_on()),
      groups(s.own.at("groups").integer()),
      group_width(s.own.at("group_width").integer()),
      stem(s.own.at("stem").written()),
      pooled_shortcut(s.own.at("pooled_shortcut").is_on()),
      stride_in_first_stage(s.own.at("stride_in_first_stage").is_on()),
      stride_in_first_conv(s.own.at("stride_in_first_conv").is_on()) {}

int64_t ResNetSettings::inner_channels(int64_t channels) const {
  if (!bottleneck) return channels;
  const int64_t in_a_group = channels / bottleneck_expansion * group_width / usual_group_width;
  return groups * in_a_group;
}

Family resnet() {
  return {
      .name = "resnet",
      .takes = SampleKind::images,
      .defaults = {.hidden = {64, 128, 256, 512}, .width = 64, .own = resnet_defaults()},
      .takes_any_size = true,
      .decays_only_matrices = true,
      .head_layers = {"fc", "classifier"},
      .derive = derive_resnet,
      .check = check_resnet,
      .build = construct<ResNet>,
      .training = resnet_training,
      .folder = resnet_folders(),
  };
}

}  // namespace graft::families
