// resnet20: a stem, three stages of three residual blocks, global average pooling and a linear layer. `width`
// is the first stage's channels. Each later stage doubles them, and halves the image's height and width.

#include <optional>
#include <string>
#include <vector>

#include "models/families/table.h"
#include "models/layers/conv_norm.h"
#include "models/layers/linear.h"
#include "ops/ops.h"

namespace graft::families {
namespace {

// Where the channels double, the stride is 2, and a 1x1 convolution gives the shortcut the new shape.
class Residual {
 public:
  Residual(const Scope& scope, int64_t inputs, int64_t channels)
      : name_(scope.name()),
        stride_(channels / inputs),
        first_(scope / "first", {.inputs = inputs, .channels = channels, .stride = stride_}),
        second_(scope / "second", {.inputs = channels, .channels = channels}) {
    if (channels == inputs) return;
    skip_ =
        ConvNorm(scope / "skip", {.inputs = inputs, .channels = channels, .window = 1, .stride = stride_});
  }

  Tensor operator()(const Tensor& x, Mode mode) const {
    const Tensor change = second_(relu(first_(x, mode)), mode);
    const Tensor shortcut = skip_ ? (*skip_)(x, mode) : x;
    return relu(change + shortcut).named(name_);
  }

 private:
  std::string name_;
  int64_t stride_;
  ConvNorm first_;
  ConvNorm second_;
  std::optional<ConvNorm> skip_;
};

std::vector<Residual> residual_blocks(const Scope& scope, int64_t width) {
  constexpr int blocks_in_a_stage = 3;
  std::vector<Residual> blocks;
  int64_t inputs = width;
  for (const int64_t channels : {width, 2 * width, 4 * width}) {
    for (int i = 0; i < blocks_in_a_stage; ++i) {
      blocks.emplace_back(scope / blocks.size(), inputs, channels);
      inputs = channels;
    }
  }
  return blocks;
}

class ResNet20 final : public Model {
 public:
  ResNet20(const Scope& scope, const ModelSettings& s)
      : Model(scope.graph(), s),
        stem_(scope / "stem", {.inputs = s.input[0], .channels = s.width}),
        blocks_(residual_blocks(scope / "blocks", s.width)),
        head_(scope / "head", s.outputs, {.inputs = 4 * s.width}) {}

  const Linear* output_layer() const override { return &head_; }

 private:
  Tensor forward(const Tensor& x, Mode mode) const override {
    Tensor h = relu(stem_(x, mode));
    for (const Residual& block : blocks_) h = block(h, mode);
    return head_(dropout(global_avg_pool(h), settings().dropout, mode));
  }

  ConvNorm stem_;
  std::vector<Residual> blocks_;
  Linear head_;
};

TrainingDefaults resnet20_training(const TrainingCase& /*job*/) {
  return {.batch = 64, .epochs = 10, .least_steps = 500, .lr = 3e-3, .weight_decay = 0.05};
}

}  // namespace

Family resnet20() {
  return {
      .name = "resnet20",
      .takes = SampleKind::images,
      .defaults = {.width = 16},
      .build = construct<ResNet20>,
      .training = resnet20_training,
  };
}

}  // namespace graft::families
