// gpt as llama.cpp's architecture "gpt2".

#include <string>

#include "framework/base/text.h"
#include "models/families/gguf_layouts.h"
#include "models/layers/norm.h"

namespace graft::families {

GgufLayout gpt_as_gguf(const ModelSettings& settings) {
  GgufLayout layout{
      .architecture = "gpt2",
      .settings = {{"feed_forward_length", static_cast<uint32_t>(4 * settings.width)},
                   {"attention.layer_norm_epsilon", static_cast<float>(NormOptions{}.epsilon)}},
      .layers = {{"transformer.wte", {.name = "token_embd"}},
                 {"transformer.wpe",
                  {.name = "position_embd", .first_rows = settings.context, .stays_f32 = true}},
                 {"transformer.ln_f", {.name = "output_norm"}},
                 {"lm_head", {.name = "output"}}},
  };
  for (int64_t block = 0; block < settings.layers; ++block) {
    const std::string ours = text("transformer.h.", block, '.');
    const std::string theirs = text("blk.", block, '.');
    layout.layers[ours + "ln_1"] = {.name = theirs + "attn_norm"};
    layout.layers[ours + "attn.c_attn"] = {.name = theirs + "attn_qkv", .is_transposed = true};
    layout.layers[ours + "attn.c_proj"] = {.name = theirs + "attn_output", .is_transposed = true};
    layout.layers[ours + "ln_2"] = {.name = theirs + "ffn_norm"};
    layout.layers[ours + "mlp.c_fc"] = {.name = theirs + "ffn_up", .is_transposed = true};
    layout.layers[ours + "mlp.c_proj"] = {.name = theirs + "ffn_down", .is_transposed = true};
  }
  return layout;
}

}  // namespace graft::families
