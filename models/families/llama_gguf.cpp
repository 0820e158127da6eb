// llama as one of llama.cpp's architectures "llama" (which also runs Mistral), "qwen2" and "qwen3".

#include <string>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/option_text.h"
#include "framework/base/text.h"
#include "models/families/gguf_layouts.h"
#include "models/families/llama.h"

namespace graft::families {
namespace {

std::string gguf_architecture_of(const LlamaSettings& s) {
  return s.variant == "mistral" ? "llama" : s.variant;
}

void refuse_what_llama_cpp_lacks(const LlamaSettings& s, int64_t context) {
  const std::string architecture = gguf_architecture_of(s);
  const auto refuse = [&](const auto&... what) {
    throw Error(text("llama.cpp's ", architecture, " has no ", what...));
  };
  for (const int64_t window : s.windows) {
    // A window that holds the whole context hides nothing.
    if (window == 0 || window >= context) continue;
    refuse("sliding_window, and would give other results past ", window,
           " tokens; to export the model for that many, set ", option_text("context", text(window)));
  }
  if (architecture != "llama" && s.rotary.scaling == Rotary::Scaling::llama3)
    refuse("rope scaling of type llama3");
  if (architecture == "qwen3" && s.output_bias) refuse("attention_bias");
  if (architecture == "qwen2" && s.heads * s.head_width != s.width)
    refuse("head_dim other than hidden_size / num_attention_heads");
}

void add_gguf_rotary(const LlamaSettings& s, GgufLayout& layout) {
  layout.settings.emplace_back("rope.dimension_count", static_cast<uint32_t>(s.head_width));
  layout.settings.emplace_back("rope.freq_base", static_cast<float>(s.rotary.base));
  if (s.rotary.scaling == Rotary::Scaling::linear) {
    layout.settings.emplace_back("rope.scaling.type", std::string("linear"));
    layout.settings.emplace_back("rope.scaling.factor", static_cast<float>(s.rotary.factor));
  } else if (s.rotary.scaling == Rotary::Scaling::llama3) {
    // Despite its name, this tensor holds what the frequencies are divided by.
    const std::vector<double> slowdowns = s.rotary.slowdowns(s.head_width);
    layout.constants["rope_freqs.weight"].assign(slowdowns.begin(), slowdowns.end());
  }
}

void add_gguf_block(const LlamaSettings& s, int64_t block, GgufLayout& layout) {
  // The model turns feature i of a head with feature i + width / 2, and so do llama.cpp's qwen2 and qwen3.
  // Its llama turns neighbours.
  const int64_t interleaved = layout.architecture == "llama" ? s.head_width : 0;
  const std::string ours = text("model.layers.", block, '.');
  const std::string theirs = text("blk.", block, '.');
  layout.layers[ours + "input_layernorm"] = {.name = theirs + "attn_norm"};
  layout.layers[ours + "self_attn.q_proj"] = {.name = theirs + "attn_q", .interleaved_width = interleaved};
  layout.layers[ours + "self_attn.k_proj"] = {.name = theirs + "attn_k", .interleaved_width = interleaved};
  layout.layers[ours + "self_attn.v_proj"] = {.name = theirs + "attn_v"};
  layout.layers[ours + "self_attn.o_proj"] = {.name = theirs + "attn_output"};
  layout.layers[ours + "self_attn.q_norm"] = {.name = theirs + "attn_q_norm"};
  layout.layers[ours + "self_attn.k_norm"] = {.name = theirs + "attn_k_norm"};
  layout.layers[ours + "post_attention_layernorm"] = {.name = theirs + "ffn_norm"};
  layout.layers[ours + "mlp.gate_proj"] = {.name = theirs + "ffn_gate"};
  layout.layers[ours + "mlp.up_proj"] = {.name = theirs + "ffn_up"};
  layout.layers[ours + "mlp.down_proj"] = {.name = theirs + "ffn_down"};
}

}  // namespace

GgufLayout llama_as_gguf(const ModelSettings& settings) {
  const LlamaSettings s(settings);
  refuse_what_llama_cpp_lacks(s, settings.context);
  GgufLayout layout{
      .architecture = gguf_architecture_of(s),
      .settings = {{"feed_forward_length", static_cast<uint32_t>(s.mlp_width)},
                   {"attention.head_count_kv", static_cast<uint32_t>(s.kv_heads)},
                   {"attention.key_length", static_cast<uint32_t>(s.head_width)},
                   {"attention.value_length", static_cast<uint32_t>(s.head_width)},
                   {"attention.layer_norm_rms_epsilon", static_cast<float>(s.norm_epsilon)}},
      // In a file without "output", the head shares the embedding.
      .layers = {{"model.embed_tokens", {.name = "token_embd"}},
                 {"model.norm", {.name = "output_norm"}},
                 {"lm_head", {.name = "output"}}},
  };
  add_gguf_rotary(s, layout);
  for (int64_t block = 0; block < settings.layers; ++block) add_gguf_block(s, block, layout);
  return layout;
}

}  // namespace graft::families
