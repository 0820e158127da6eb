// gpt: GPT-2. Embeddings of the tokens and of `context` positions, `layers` transformer blocks of `width`
// with `heads` heads, a norm, and an output layer that shares the token embedding's weight unless
// `untied_head` is set. Names and layouts are those of Hugging Face's GPT2LMHeadModel.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "models/families/gguf_layouts.h"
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
    const Tensor positions = positions_(memory.positions_of(piece));
    const Tensor h = trunk(piece, positions, Mode::eval, {.memory = &memory});
    return head(memory.last_token_of(h));
  }

  bool reads_sequences_together() const override { return true; }

 private:
  Tensor forward(const Tensor& tokens, Mode mode) const override {
    return head(trunk_from_start(tokens, mode));
  }

  Tensor forward_at(const Tensor& tokens, const Tensor& rows, Mode mode) const override {
    return forward_packed(tokens, rows, {}, mode);
  }

  Tensor forward_packed(const Tensor& tokens, const Tensor& rows, const Packing& packing,
                        Mode mode) const override {
    const Tensor places = packing.places_of(rows);
    return head(pick_rows(trunk_from_start(tokens, mode, packing), places));
  }

  Tensor trunk_from_start(const Tensor& tokens, Mode mode, const Packing& packing = {}) const {
    const Size length = tokens.size(1);
    const Tensor positions = slice(positions_.weight(), 0, {.stop = length});
    // With their length in the batch row, as the tokens' is, the positions broadcast over the samples.
    const Tensor by_position = reshape(positions, Shape{.batch = {length}, .output = {settings().width}});
    return trunk(tokens, by_position, mode, {.packing = packing});
  }

  Tensor trunk(const Tensor& tokens, const Tensor& positions, Mode mode,
               const AttentionContext& context) const {
    const Tensor embedded = (tokens_(tokens) + positions).named("embedded");
    Tensor h = context.packing.pack(dropout(embedded, settings().dropout, mode));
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
  if (job.data_are_tokenized) return text_tuning(job);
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

// Folders of transformers' GPT2LMHeadModel and GPT2Model.

ModelSettings gpt_from_config(ModelConfig& config) {
  // What is left out is as in the smallest GPT-2. The second spelling of a size wins, as in transformers.
  ModelSettings s;
  s.outputs = config.size("vocab_size", 50257);
  s.context = config.size("max_position_embeddings", config.size("n_positions", 1024));
  s.width = config.size("hidden_size", config.size("n_embd", 768));
  s.layers = config.size("num_hidden_layers", config.size("n_layer", 12));
  s.heads = config.size("num_attention_heads", config.size("n_head", 12));
  s.untied_head = !config.is_on("tie_word_embeddings", true);
  s.dropout = config.number("resid_pdrop", 0.1);

  config.one_of("activation_function", {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"});
  config.require("layer_norm_epsilon", NormOptions{}.epsilon);
  config.require("n_inner", 4 * s.width);
  config.require("scale_attn_weights", true);
  config.require("scale_attn_by_inverse_layer_idx", false);

  // How transformers rounds, and the rates for which `dropout` stands too.
  config.ignore({"reorder_and_upcast_attn", "attn_pdrop", "embd_pdrop"});
  // Other heads than the language model's.
  config.ignore({"hidden_dropout", "summary_activation", "summary_first_dropout", "summary_last_dropout",
                 "summary_proj_to_labels", "summary_type", "summary_use_proj"});
  // Keys that transformers' GPT-2 does not read.
  config.ignore({"n_ctx", "n_special", "predict_special_tokens"});
  return s;
}

JsonMembers gpt_to_config(const ModelSettings& s) {
  return json_members({{"model_type", "gpt2"},
                       {"vocab_size", s.outputs},
                       {"n_positions", s.context},
                       {"n_embd", s.width},
                       {"n_layer", s.layers},
                       {"n_head", s.heads},
                       {"resid_pdrop", s.dropout},
                       {"activation_function", "gelu_new"},
                       {"tie_word_embeddings", !s.untied_head}});
}

std::optional<std::string> gpt_tensor_name(const std::string& stored, const ModelSettings& /*settings*/) {
  // Old files hold the causal masks, and transformers passes over them too.
  if (stored.ends_with(".attn.bias") || stored.ends_with(".attn.masked_bias")) return std::nullopt;
  const bool has_prefix = stored.starts_with("transformer.") || stored.starts_with("lm_head.");
  return has_prefix ? stored : "transformer." + stored;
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
      .packs_tokens = true,
      .build = construct<Gpt>,
      .training = gpt_training,
      .folder = {.model_types = {{.name = "gpt2", .architecture = "GPT2LMHeadModel"}},
                 .from_config = gpt_from_config,
                 .to_config = gpt_to_config,
                 .tensor_name = gpt_tensor_name,
                 .tied_embedding = "transformer.wte.weight"},
      .gguf = gpt_as_gguf,
  };
}

}  // namespace graft::families
