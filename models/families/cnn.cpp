#include "models/families/zoo.h"
#include "models/layers/conv.h"
#include "models/layers/linear.h"
#include "ops/ops.h"
#include "optim/option_checks.h"

namespace graft::zoo {
namespace {

// The two poolings divide the height and the width by this.
constexpr int64_t shrinkage = 4;

class Cnn final : public Model {
 public:
  Cnn(const Scope& scope, const ModelSettings& s)
      : Model(scope.graph(), s),
        conv1_(scope / "conv1", s.width, {3, 3}, {.inputs = s.input[0], .padding = 1}),
        conv2_(scope / "conv2", 2 * s.width, {3, 3}, {.inputs = s.width, .padding = 1}),
        fc1_(scope / "fc1", s.hidden[0],
             {.inputs = product({2 * s.width, s.input[1] / shrinkage, s.input[2] / shrinkage}).number()}),
        fc2_(scope / "fc2", s.outputs, {.inputs = s.hidden[0]}) {}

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

}  // namespace

std::unique_ptr<Model> cnn(const Scope& scope, const ModelSettings& settings) {
  const OptionChecks checks(settings.kind);
  const std::vector<int64_t>& image = settings.input;
  if (image.size() != 3 || image[1] < shrinkage || image[2] < shrinkage) {
    checks.fail(text("it takes images [channels, height, width] of at least ", shrinkage, " by ", shrinkage,
                     " pixels, and a sample is [", join(image, ", "), ']'));
  }
  if (settings.hidden.size() != 1) checks.fail(text("it has one hidden size, not ", settings.hidden.size()));
  return std::make_unique<Cnn>(scope, settings);
}

}  // namespace graft::zoo
