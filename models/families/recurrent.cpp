#include "models/families/zoo.h"
#include "models/layers/embedding.h"
#include "models/layers/linear.h"
#include "ops/random.h"
#include "ops/slice.h"

namespace graft::zoo {
namespace {

std::vector<Recurrent> make_layers(RecurrentCell cell, const Scope& scope, const ModelSettings& settings) {
  std::vector<Recurrent> layers;
  for (const int64_t hidden : settings.hidden) {
    const int64_t inputs = layers.empty() ? settings.width : layers.back().hidden();
    layers.push_back(Recurrent(cell, scope / layers.size(), hidden, inputs));
  }
  return layers;
}

class RecurrentModel final : public LanguageModel {
 public:
  RecurrentModel(RecurrentCell cell, const Scope& scope, const ModelSettings& s)
      : LanguageModel(scope.graph(), s),
        tokens_(scope / "tokens", s.outputs, s.width),
        layers_(make_layers(cell, scope / "layers", s)),
        head_(scope / "head", s.outputs, {.inputs = s.hidden.back()}) {}

  Tensor next_logits(const Tensor& piece, SequenceMemory& memory) const override {
    Tensor h = tokens_(piece);
    for (size_t depth = 0; depth < layers_.size(); ++depth) {
      const Recurrent& layer = layers_[depth];
      std::vector<Tensor> carried(layer.state_count());
      for (size_t i = 0; i < carried.size(); ++i) {
        carried[i] = memory.declare(text("layers.", depth, ".state", i),
                                    {.batch = {piece.size(0)}, .output = {layer.hidden()}});
      }
      const Recurrence result = layer(h, {}, carried);
      memory.add_write([&] {
        for (size_t i = 0; i < carried.size(); ++i) carried[i].value() = result.state[i];
      });
      h = result.outputs;
    }
    return head_(pick(h, 1, -1));
  }

 private:
  Tensor forward(const Tensor& tokens, Mode mode) const override {
    Tensor h = tokens_(tokens);
    for (const Recurrent& layer : layers_) h = dropout(layer(h).outputs, settings().dropout, mode);
    return head_(h);
  }

  Embedding tokens_;
  std::vector<Recurrent> layers_;
  Linear head_;
};

}  // namespace

std::unique_ptr<Model> recurrent(RecurrentCell cell, const Scope& scope, const ModelSettings& settings) {
  return std::make_unique<RecurrentModel>(cell, scope, settings);
}

}  // namespace graft::zoo
