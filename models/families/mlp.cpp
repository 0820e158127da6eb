#include "models/families/zoo.h"
#include "models/layers/linear.h"
#include "ops/ops.h"

namespace graft::zoo {
namespace {

class Mlp final : public Model {
 public:
  Mlp(const Scope& scope, const ModelSettings& settings) : Model(scope.graph(), settings) {
    int64_t inputs = product({settings.input.begin(), settings.input.end()}).number();
    std::vector<int64_t> widths = settings.hidden;
    widths.push_back(settings.outputs);
    for (const int64_t width : widths) {
      layers_.push_back(Linear(scope / "layers" / layers_.size(), width, {.inputs = inputs}));
      inputs = width;
    }
  }

 private:
  Tensor forward(const Tensor& x, Mode mode) const override {
    Tensor h = layers_[0](x.rank() == 2 ? x : flatten(x));
    for (const Linear& layer : std::span(layers_).subspan(1))
      h = layer(dropout(relu(h), settings().dropout, mode));
    return h;
  }

  std::vector<Linear> layers_;
};

}  // namespace

std::unique_ptr<Model> mlp(const Scope& scope, const ModelSettings& settings) {
  return std::make_unique<Mlp>(scope, settings);
}

}  // namespace graft::zoo
