// gpt: GPT-2. Embeddings of the tokens and of `context` positions, `layers` transformer blocks of `width`
// with `heads` heads, a norm, and an output layer that shares the token embedding's weight unless
// `untied_head` is set. Names and layouts are those of Hugging Face's GPT2LMHeadModel.

#include <algorithm>
#include <cmath>
#include <vector>

#include "models/families/table.h"
#include "models/layers/embedding.h"
#include "models/layers/transformer.h"
#include "ops/ops.h"

namespace graft::families {
namespace {

// Of the weights at the start, as in GPT-2.
constexpr double gpt_deviation = 0.02;

std::vector<TransformerBlock> gpt_blocks(const Scope& scope, const ModelSettings& s) {
  // Each block adds to the residual stream twice. This keeps the stream's variance the same at any depth.
  const double additions = 2 * static_cast<double>(s.layers);
  const TransformerOptions options{.dropout = s.dropout,
                                   .init = init::normal(gpt_deviation),
                                   .residual_init = init::normal(gpt_deviation / std::sqrt(additions))};
  std::vector<TransformerBlock> blocks;
  while (std::ssize(blocks) < s.layers) blocks.emplace_back(scope / blocks.size(), s.width, s.heads, options);
  return blocks;
}

Tensor untied_head_weight(const Scope& scope, const ModelSettings& s) {
  return scope.param("weight", {.input = {s.width}, .output = {s.outputs}}, init::normal(gpt_deviation));
}

class Gpt final : public LanguageModel {
 public:
  Gpt(const Scope& scope, const ModelSettings& s)
      : LanguageModel(scope.graph(), s),
        tokens_(scope / "transformer" / "wte", s.outputs, s.width, init::normal(gpt_deviation)),
        positions_(scope / "transformer" / "wpe", s.context, s.width, init::normal(gpt_deviation)),
        blocks_(gpt_blocks(scope / "transformer" / "h", s)),
        norm_(scope / "transformer" / "ln_f", s.width),
        head_weight_(s.untied_head ? untied_head_weight(scope / "lm_head", s) : tokens_.weight()) {}

  Tensor next_logits(const Tensor& piece, SequenceMemory& memory) const override {
    const Size length = piece.size(1);
    const Tensor positions = slice_at(positions_.weight(), 0, memory.position(), length);
    const Tensor h = trunk(piece, positions, Mode::eval, {.memory = &memory});
    const Tensor last_position = pick(h, 1, -1);
    return head(last_position);
  }

 private:
  Tensor forward(const Tensor& tokens, Mode mode) const override {
    const Size length = tokens.size(1);
    const Tensor positions = slice(positions_.weight(), 0, {.stop = length});
    return head(trunk(tokens, positions, mode));
  }

  Tensor trunk(const Tensor& tokens, const Tensor& positions, Mode mode,
               const AttentionContext& context = {}) const {
    // With their length in the batch row, as the tokens' is, the positions broadcast over the samples.
    const Tensor by_position =
        reshape(positions, Shape{.batch = {tokens.size(1)}, .output = {settings().width}});
    const Tensor embedded = (tokens_(tokens) + by_position).named("embedded");
    Tensor h = dropout(embedded, settings().dropout, mode);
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

TrainingDefaults gpt_training(const TrainingCase& job) {
  // Longer windows come in smaller batches, so that a step's time and memory stay about the same.
  constexpr int64_t tokens_in_a_batch = 768;
  constexpr int64_t largest_batch = 12;
  // At the full rate, trained weights would forget what they know. Adapters start from nothing.
  const bool changes_trained_weights = job.fine_tunes && job.model.lora_rank == 0;
  return {
      .batch = std::clamp<int64_t>(tokens_in_a_batch / job.window, 1, largest_batch),
      .epochs = 0,
      .least_steps = 2000,
      .lr = changes_trained_weights ? 1e-4 : 1e-3,
      .beta2 = 0.99,
      .weight_decay = 0.1,
      .clip = 1,
      .warmup_share = 0.05,
      .min_lr_share = 0.1,
  };
}

}  // namespace

Family gpt() {
  return {
      .name = "gpt",
      .takes = SampleKind::tokens,
      .defaults = {.layers = 4, .heads = 4, .width = 128, .context = 64},
      .context_is_limit = true,
      .can_untie_head = true,
      .decays_only_matrices = true,
      .build = construct<Gpt>,
      .training = gpt_training,
  };
}

}  // namespace graft::families
