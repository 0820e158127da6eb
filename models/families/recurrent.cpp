// lstm and gru: an embedding of `width`, `layers` recurrent layers, and a linear layer. `hidden` has one size
// for all layers, or one for each. They read any number of tokens, so `context` is only the length to train
// on.

#include "models/layers/recurrent.h"

#include <string>
#include <vector>

#include "models/families/table.h"
#include "models/layers/embedding.h"
#include "models/layers/linear.h"
#include "ops/random.h"
#include "ops/slice.h"

namespace graft::families {
namespace {

std::vector<Recurrent> recurrent_layers(RecurrentCell cell, const Scope& scope, const ModelSettings& s) {
  std::vector<Recurrent> layers;
  int64_t inputs = s.width;
  for (const int64_t hidden : s.hidden) {
    layers.push_back(Recurrent(cell, scope / layers.size(), hidden, inputs));
    inputs = hidden;
  }
  return layers;
}

// Runs the layer from the state in which the piece before left it, and keeps its new state for the next.
Tensor continue_layer(const Recurrent& layer, const std::string& name, const Tensor& x,
                      SequenceMemory& memory) {
  const Shape state_shape{.batch = {x.size(0)}, .output = {layer.hidden()}};
  std::vector<Tensor> carried(layer.state_count());
  for (size_t i = 0; i < carried.size(); ++i)
    carried[i] = memory.declare(text(name, ".state", i), state_shape);

  const Recurrence result = layer(x, /*lengths=*/{}, carried);
  memory.add_write([&] {
    for (size_t i = 0; i < carried.size(); ++i) carried[i].value() = result.state[i];
  });
  return result.outputs;
}

template <RecurrentCell Cell>
class RecurrentModel final : public LanguageModel {
 public:
  RecurrentModel(const Scope& scope, const ModelSettings& s)
      : LanguageModel(scope.graph(), s),
        tokens_(scope / "tokens", s.outputs, s.width),
        layers_(recurrent_layers(Cell, scope / "layers", s)),
        head_(scope / "head", s.outputs, {.inputs = s.hidden.back()}) {}

  Tensor next_logits(const Tensor& piece, SequenceMemory& memory) const override {
    Tensor h = tokens_(piece);
    for (size_t i = 0; i < layers_.size(); ++i) h = continue_layer(layers_[i], text("layers.", i), h, memory);
    const Tensor last_position = pick(h, 1, -1);
    return head_(last_position);
  }

  bool reads_sequences_together() const override { return true; }

  const Linear* output_layer() const override { return &head_; }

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

// {.hidden = {64, 32}} means two layers, and {.hidden = {64}, .layers = 2} means {64, 64}.
void match_hidden_and_layers(const ModelSettings& asked, ModelSettings& all) {
  if (asked.layers == 0) all.layers = std::ssize(all.hidden);
  const bool is_in_range = all.layers >= 1 && all.layers <= ModelSettings::max_layers;
  if (all.hidden.size() == 1 && is_in_range) all.hidden.resize(all.layers, all.hidden.front());
}

void check_recurrent(const ModelSettings& s, const OptionChecks& checks) {
  if (std::ssize(s.hidden) != s.layers) {
    checks.fail(text("hidden has ", s.hidden.size(), " sizes, but layers is ", s.layers));
  }
}

TrainingDefaults recurrent_training(const TrainingCase& /*job*/) {
  return {.batch = 32, .epochs = 0, .least_steps = 2000, .lr = 3e-3};
}

template <RecurrentCell Cell>
Family recurrent_family(const std::string& name) {
  return {
      .name = name,
      .takes = SampleKind::tokens,
      .defaults = {.hidden = {256}, .layers = 1, .width = 64, .context = 64},
      .derive = match_hidden_and_layers,
      .check = check_recurrent,
      .build = construct<RecurrentModel<Cell>>,
      .training = recurrent_training,
  };
}

}  // namespace

Family lstm() { return recurrent_family<RecurrentCell::lstm>("lstm"); }

Family gru() { return recurrent_family<RecurrentCell::gru>("gru"); }

}  // namespace graft::families
