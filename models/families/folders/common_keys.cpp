#include "models/families/folders/common_keys.h"

namespace graft {

void read_common_keys(ModelConfig& config) {
  if (config.unfold("quantization_config") || config.unfold("quantization")) {
    config.fail(
        "its quantization_config says that the weights are quantized, and Graft reads only f32, f16 and "
        "bf16; use the model that this one was made from");
  }
  config.require("add_cross_attention", false);
  config.require("is_encoder_decoder", false);
  config.require("pruned_heads", "{}");

  // Where the model came from. The tensors show which heads it has.
  config.ignore({"architectures", "name_or_path", "transformers_version", "finetuning_task",
                 "tokenizer_class", "prefix", "unsloth_version", "unsloth_fixed", "transformers.js_config"});
  // How transformers computes, and what it returns. Graft computes in f32.
  config.ignore({"dtype", "torch_dtype", "use_bfloat16", "attn_implementation", "use_cache",
                 "cache_implementation", "chunk_size_feed_forward", "gradient_checkpointing", "torchscript",
                 "return_dict", "output_attentions", "output_hidden_states", "output_past"});
  // Training, which has Graft's own recipe.
  config.ignore({"initializer_range", "loss_type", "tf_legacy_loss", "xla_device", "total_flos"});
  // Other heads than the language model's, and models with an encoder.
  config.ignore({"id2label", "label2id", "num_labels", "problem_type", "classifier_dropout", "is_decoder",
                 "tie_encoder_decoder", "cross_attention_hidden_size"});
  // Special tokens, which change no logit.
  config.ignore({"bos_token_id", "eos_token_id", "eos_token_ids", "pad_token_id", "sep_token_id",
                 "unk_token_id", "cls_token_id", "mask_token_id", "decoder_start_token_id",
                 "forced_bos_token_id", "forced_eos_token_id"});
  // Decoding, which has Graft's own options.
  // clang-format off
  config.ignore({
      "task_specific_params", "do_sample", "temperature", "top_k", "top_p", "typical_p", "epsilon_cutoff",
      "eta_cutoff", "max_length", "max_new_tokens", "min_length", "early_stopping", "num_beams",
      "num_beam_groups", "num_return_sequences", "diversity_penalty", "length_penalty",
      "exponential_decay_length_penalty", "repetition_penalty", "encoder_repetition_penalty",
      "no_repeat_ngram_size", "encoder_no_repeat_ngram_size", "bad_words_ids", "suppress_tokens",
      "begin_suppress_tokens", "remove_invalid_values", "output_scores", "return_dict_in_generate"});
  // clang-format on
}

}  // namespace graft
