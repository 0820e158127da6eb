#include <cmath>

#include "models/families/zoo.h"
#include "models/layers/embedding.h"
#include "models/layers/transformer.h"
#include "ops/ops.h"

namespace graft::zoo {
namespace {

constexpr double deviation = 0.02;

std::vector<TransformerBlock> make_blocks(const Scope& scope, const ModelSettings& s) {
  // Each block adds to the residual stream twice. This keeps the stream's variance the same at any depth.
  const double residual_deviation = deviation / std::sqrt(2 * static_cast<double>(s.layers));
  const TransformerOptions options{.dropout = s.dropout,
                                   .init = init::normal(deviation),
                                   .residual_init = init::normal(residual_deviation),
                                   .lora_rank = s.lora_rank};
  std::vector<TransformerBlock> blocks;
  while (std::ssize(blocks) < s.layers) blocks.emplace_back(scope / blocks.size(), s.width, s.heads, options);
  return blocks;
}

Tensor own_head_weight(const Scope& scope, const ModelSettings& s) {
  return scope.param("weight", {.input = {s.width}, .output = {s.outputs}}, init::normal(deviation));
}

class Gpt final : public LanguageModel {
 public:
  Gpt(const Scope& scope, const ModelSettings& s)
      : LanguageModel(scope.graph(), s),
        tokens_(scope / "transformer" / "wte", s.outputs, s.width, init::normal(deviation)),
        positions_(scope / "transformer" / "wpe", s.context, s.width, init::normal(deviation)),
        blocks_(make_blocks(scope / "transformer" / "h", s)),
        norm_(scope / "transformer" / "ln_f", s.width),
        head_weight_(s.untied_head ? own_head_weight(scope / "lm_head", s) : tokens_.weight()) {
    if (s.lora_rank == 0) return;
    const std::string trunk_prefix = (scope / "transformer").name("");
    for (const Tensor& parameter : graph().parameters()) {
      if (parameter.name().starts_with(trunk_prefix) && !is_adapter(parameter)) parameter.freeze();
    }
    head_weight_.freeze();
  }

  Tensor next_logits(const Tensor& piece, SequenceMemory& memory) const override {
    const Tensor positions = slice_at(positions_.weight(), 0, memory.position(), piece.size(1));
    return head(pick(trunk(piece, positions, Mode::eval, {.memory = &memory}), 1, -1));
  }

  std::optional<int64_t> window() const override { return settings().context; }

  void merge_adapters() const override {
    if (settings().lora_rank == 0) return;
    std::vector<Code> merges(blocks_.size());
    for (size_t i = 0; i < merges.size(); ++i) merges[i] = blocks_[i].merge_adapters();
    graph().compile(sequence(merges)).run();
  }

 private:
  Tensor forward(const Tensor& tokens, Mode mode) const override {
    return head(trunk(tokens, slice(positions_.weight(), 0, {.stop = tokens.size(1)}), mode, {}));
  }

  Tensor trunk(const Tensor& tokens, const Tensor& positions, Mode mode,
               const AttentionContext& context) const {
    const Tensor by_position =
        reshape(positions, Shape{.batch = {tokens.size(1)}, .output = {settings().width}});
    Tensor h = dropout((tokens_(tokens) + by_position).named("embedded"), settings().dropout, mode);
    for (const TransformerBlock& block : blocks_) h = block(h, mode, context);
    return h;
  }

  Tensor head(const Tensor& h) const { return linear(norm_(h), head_weight_).named("lm_head"); }

  Embedding tokens_;
  Embedding positions_;
  std::vector<TransformerBlock> blocks_;
  LayerNorm norm_;
  Tensor head_weight_;
};

}  // namespace

std::unique_ptr<Model> gpt(const Scope& scope, const ModelSettings& settings) {
  return std::make_unique<Gpt>(scope, settings);
}

}  // namespace graft::zoo
