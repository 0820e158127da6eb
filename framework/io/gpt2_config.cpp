#include "framework/io/gpt2_config.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "framework/base/parse_number.h"
#include "framework/io/blob.h"
#include "framework/io/file_error.h"
#include "framework/io/json.h"

namespace graft {
namespace {

// clang-format off
constexpr auto keys_without_effect = std::to_array<std::string_view>({
    // Where the model came from. The tensors show which heads it has.
    "architectures", "name_or_path", "transformers_version", "finetuning_task", "tokenizer_class", "prefix",
    // How transformers computes, and what it returns. Graft always computes in f32.
    "dtype", "torch_dtype", "use_bfloat16", "attn_implementation", "reorder_and_upcast_attn", "use_cache",
    "chunk_size_feed_forward", "gradient_checkpointing", "torchscript", "return_dict", "output_attentions",
    "output_hidden_states", "output_past",
    // Training, which has Graft's own recipe.
    "attn_pdrop", "embd_pdrop", "resid_pdrop", "initializer_range", "loss_type", "tf_legacy_loss",
    // Other heads than the language model's.
    "id2label", "label2id", "num_labels", "problem_type", "classifier_dropout", "hidden_dropout",
    "summary_activation", "summary_first_dropout", "summary_last_dropout", "summary_proj_to_labels",
    "summary_type", "summary_use_proj",
    // Keys that transformers' GPT-2 does not read.
    "n_ctx", "n_special", "predict_special_tokens", "is_decoder", "tie_encoder_decoder",
    "cross_attention_hidden_size",
    // Decoding, which has Graft's own options.
    "bos_token_id", "eos_token_id", "eos_token_ids", "pad_token_id", "sep_token_id", "unk_token_id",
    "cls_token_id", "mask_token_id", "decoder_start_token_id", "forced_bos_token_id", "forced_eos_token_id",
    "task_specific_params", "do_sample", "temperature", "top_k", "top_p", "typical_p", "epsilon_cutoff",
    "eta_cutoff", "max_length", "max_new_tokens", "min_length", "early_stopping", "num_beams", "num_beam_groups",
    "num_return_sequences", "diversity_penalty", "length_penalty", "exponential_decay_length_penalty",
    "repetition_penalty", "encoder_repetition_penalty", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size",
    "bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "remove_invalid_values", "output_scores",
    "return_dict_in_generate",
});
// clang-format on

/// Hands out each key once, and so knows which ones nobody has asked for.
class Keys {
 public:
  explicit Keys(const std::string& path)
      : path_(path), left_(read_json_object(Blob::map_file(path).bytes(), path)) {}

  /// Throws unless the key is left out, which means the first of these values, or has one of them.
  std::string take_one_of(const std::string& key, const std::vector<std::string>& allowed) {
    std::string value = take(key).value_or(allowed[0]);
    if (std::ranges::count(allowed, value) > 0) return value;
    throw file_error(path_, key, " is ", in_quotes(value), ", and Graft's GPT-2 needs ", allowed[0]);
  }

  /// As in transformers, the last of these spellings wins, and `usual` stands in where all are left out.
  int64_t take_size(const std::vector<std::string>& spellings, int64_t usual) {
    int64_t size = usual;
    for (const std::string& key : spellings) {
      const std::optional<std::string> written = take(key);
      if (!written) continue;
      size = parse_number<int32_t>(*written).value_or(0);
      if (size < 1)
        throw file_error(path_, key, " must be a whole number above 0, not ", in_quotes(*written));
    }
    return size;
  }

  void refuse_unknown() const {
    std::vector<std::string> unknown;
    for (const auto& [key, value] : left_) {
      const bool is_bookkeeping = key.starts_with('_');
      if (!is_bookkeeping && std::ranges::count(keys_without_effect, key) == 0)
        unknown.push_back(in_quotes(key));
    }
    if (unknown.empty()) return;
    throw file_error(path_, "Graft's GPT-2 does not know ", join(unknown, ", "),
                     "; remove from this file what does not change the model's results");
  }

 private:
  std::optional<std::string> take(const std::string& key) {
    const auto member = left_.extract(key);
    return member ? std::optional(member.mapped()) : std::nullopt;
  }

  std::string path_;
  Settings left_;
};

}  // namespace

Gpt2Config read_gpt2_config(const std::string& path) {
  Keys keys(path);
  keys.take_one_of("model_type", {"gpt2"});
  const Gpt2Config config{.vocabulary = keys.take_size({"vocab_size"}, 50257),
                          .context = keys.take_size({"n_positions", "max_position_embeddings"}, 1024),
                          .width = keys.take_size({"n_embd", "hidden_size"}, 768),
                          .layers = keys.take_size({"n_layer", "num_hidden_layers"}, 12),
                          .heads = keys.take_size({"n_head", "num_attention_heads"}, 12),
                          .ties_head = keys.take_one_of("tie_word_embeddings", {"true", "false"}) == "true"};
  keys.take_one_of("activation_function", {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"});
  keys.take_one_of("layer_norm_epsilon", {"1e-05"});
  keys.take_one_of("n_inner", {text(4 * config.width)});
  keys.take_one_of("scale_attn_weights", {"true"});
  keys.take_one_of("scale_attn_by_inverse_layer_idx", {"false"});
  keys.take_one_of("add_cross_attention", {"false"});
  keys.take_one_of("is_encoder_decoder", {"false"});
  keys.take_one_of("is_causal", {"true"});
  keys.take_one_of("pruned_heads", {"{}"});
  keys.refuse_unknown();
  return config;
}

}  // namespace graft
