// cnn: twice a 3x3 convolution, ReLU and 2x2 max pooling, and then two linear layers. `width` is the first
// convolution's channels, and the second has twice as many. `hidden` is the first linear layer's width.

#include <algorithm>

#include "models/families/table.h"
#include "models/layers/conv.h"
#include "models/layers/linear.h"
#include "ops/ops.h"

namespace graft::families {
namespace {

// The two poolings divide the height and the width by this.
constexpr int64_t shrinkage = 4;

int64_t pooled_features(const ModelSettings& s) {
  const int64_t channels = 2 * s.width;
  const int64_t height = s.input[1] / shrinkage;
  const int64_t width = s.input[2] / shrinkage;
  return product({channels, height, width}).number();
}

class Cnn final : public Model {
 public:
  Cnn(const Scope& scope, const ModelSettings& s)
      : Model(scope.graph(), s),
        conv1_(scope / "conv1", s.width, {3, 3}, {.inputs = s.input[0], .padding = 1}),
        conv2_(scope / "conv2", 2 * s.width, {3, 3}, {.inputs = s.width, .padding = 1}),
        fc1_(scope / "fc1", s.hidden[0], {.inputs = pooled_features(s)}),
        fc2_(scope / "fc2", s.outputs, {.inputs = s.hidden[0]}) {}

  const Linear* output_layer() const override { return &fc2_; }

 private:
  Tensor forward(const Tensor& x, Mode mode) const override {
    Tensor h = max_pool2d(relu(conv1_(x)));
    h = max_pool2d(relu(conv2_(h)));
    h = relu(fc1_(flatten(h)));
    return fc2_(dropout(h, settings().dropout, mode));
  }

  Conv conv1_;
  Conv conv2_;
  Linear fc1_;
  Linear fc2_;
};

void check_cnn(const ModelSettings& s, const OptionChecks& checks) {
  if (s.input[1] < shrinkage || s.input[2] < shrinkage) {
    checks.fail(text("it takes images [channels, height, width] of at least ", shrinkage, " by ", shrinkage,
                     " pixels, and a sample is [", join(s.input, ", "), ']'));
  }
  if (s.hidden.size() != 1) checks.fail(text("it has one hidden size, not ", s.hidden.size()));
}

TrainingDefaults cnn_training(const TrainingCase& job) {
  TrainingDefaults defaults{.batch = 64, .epochs = 3, .least_steps = 500};
  if (!job.data_are_photos) return defaults;
  // Adam moves each weight by about the rate, so fc1's outputs move the more, the more pixels it reads.
  constexpr double most_pixels_at_usual_rate = 32 * 32;
  const auto pixels = static_cast<double>(job.model.input[1] * job.model.input[2]);
  defaults.lr *= std::min(1.0, most_pixels_at_usual_rate / pixels);
  return defaults;
}

}  // namespace

Family cnn() {
  return {
      .name = "cnn",
      .takes = SampleKind::images,
      .defaults = {.hidden = {128}, .width = 32},
      .check = check_cnn,
      .build = construct<Cnn>,
      .training = cnn_training,
  };
}

}  // namespace graft::families
