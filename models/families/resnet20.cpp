#include "framework/base/error.h"
#include "models/families/zoo.h"
#include "models/layers/conv.h"
#include "models/layers/linear.h"
#include "models/layers/norm.h"
#include "ops/ops.h"

namespace graft::zoo {
namespace {

// A convolution, padded so that only the stride shrinks the image, and batch norm, which makes a bias
// needless.
class ConvNorm {
 public:
  ConvNorm(const Scope& scope, int64_t inputs, int64_t channels, int64_t window, int64_t stride)
      : conv_(scope / "conv", channels, {window, window},
              {.inputs = inputs, .stride = stride, .padding = window / 2, .bias = false}),
        norm_(scope / "norm", channels) {}

  Tensor operator()(const Tensor& x, Mode mode) const { return norm_(conv_(x), mode); }

 private:
  Conv conv_;
  BatchNorm norm_;
};

// Where the channels double, the height and the width halve.
class Residual {
 public:
  Residual(const Scope& scope, int64_t inputs, int64_t channels)
      : name_(scope.name()),
        first_(scope / "first", inputs, channels, 3, channels / inputs),
        second_(scope / "second", channels, channels, 3, 1) {
    if (channels != inputs) skip_.emplace(scope / "skip", inputs, channels, 1, channels / inputs);
  }

  Tensor operator()(const Tensor& x, Mode mode) const {
    const Tensor change = second_(relu(first_(x, mode)), mode);
    return relu(change + (skip_ ? (*skip_)(x, mode) : x)).named(name_);
  }

 private:
  std::string name_;
  ConvNorm first_;
  ConvNorm second_;
  std::optional<ConvNorm> skip_;
};

std::vector<Residual> make_blocks(const Scope& scope, int64_t width) {
  std::vector<Residual> blocks;
  int64_t inputs = width;
  for (const int64_t factor : {1, 1, 1, 2, 2, 2, 4, 4, 4}) {
    blocks.emplace_back(scope / blocks.size(), inputs, factor * width);
    inputs = factor * width;
  }
  return blocks;
}

class ResNet20 final : public Model {
 public:
  ResNet20(const Scope& scope, const ModelSettings& s)
      : Model(scope.graph(), s),
        stem_(scope / "stem", s.input[0], s.width, 3, 1),
        blocks_(make_blocks(scope / "blocks", s.width)),
        head_(scope / "head", s.outputs, {.inputs = 4 * s.width}) {}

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

}  // namespace

std::unique_ptr<Model> resnet20(const Scope& scope, const ModelSettings& settings) {
  if (settings.input.size() != 3) {
    throw Error(text("resnet20: it takes images [channels, height, width], and a sample is [",
                     join(settings.input, ", "), ']'));
  }
  return std::make_unique<ResNet20>(scope, settings);
}

}  // namespace graft::zoo
