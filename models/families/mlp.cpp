// mlp: linear layers with ReLU between them. `hidden` has the width of each but the last.

#include <span>
#include <vector>

#include "models/families/table.h"
#include "models/layers/linear.h"
#include "ops/ops.h"

namespace graft::families {
namespace {

class Mlp final : public Model {
 public:
  Mlp(const Scope& scope, const ModelSettings& s) : Model(scope.graph(), s) {
    std::vector<int64_t> widths = s.hidden;
    widths.push_back(s.outputs);
    int64_t inputs = product({s.input.begin(), s.input.end()}).number();
    for (const int64_t width : widths) {
      layers_.push_back(Linear(scope / "layers" / layers_.size(), width, {.inputs = inputs}));
      inputs = width;
    }
  }

  const Linear* input_layer() const override { return &layers_.front(); }
  const Linear* output_layer() const override { return &layers_.back(); }

 private:
  Tensor forward(const Tensor& x, Mode mode) const override {
    const Tensor rows = x.rank() == 2 ? x : flatten(x);
    Tensor h = layers_.front()(rows);
    for (const Linear& layer : std::span(layers_).subspan(1)) {
      h = layer(dropout(relu(h), settings().dropout, mode));
    }
    return h;
  }

  std::vector<Linear> layers_;
};

TrainingDefaults mlp_training(const TrainingCase& job) {
  return {.batch = job.data_are_a_table ? 32 : 128, .epochs = 10, .least_steps = 1000};
}

}  // namespace

Family mlp() {
  return {
      .name = "mlp",
      .takes = SampleKind::numbers,
      .defaults = {.hidden = {256, 128}},
      .build = construct<Mlp>,
      .training = mlp_training,
  };
}

}  // namespace graft::families
