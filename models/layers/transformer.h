#pragma once

#include "models/layers/linear.h"
#include "models/layers/norm.h"
#include "models/layers/packing.h"
#include "models/layers/sequence_memory.h"

namespace graft {

// These layers take and give x [n, length, width]. Their parameters have GPT-2's names and layouts.

struct TransformerOptions {
  /// Whether a position sees only itself and those before it.
  bool causal = true;
  /// Of the attention weights, and of what is added to the residual stream.
  double dropout = 0;
  Initializer init = init::normal(0.02);
  /// Of the two "c_proj", which write to the residual stream.
  Initializer residual_init = init::normal(0.02);
};

/// What attention may look at, apart from x itself.
struct AttentionContext {
  /// Integers [n]: how many of each sample's positions are no padding. A run throws if one is out of range.
  Tensor lengths;
  /// Makes x the next piece of a sequence whose earlier keys and values are cached there. It needs `causal`.
  SequenceMemory* memory = nullptr;
  /// Says that x and the result are packed. Attention that is not causal needs the `lengths` too.
  Packing packing;
};

/// Multi-head self-attention: "c_attn" makes queries, keys and values, and "c_proj" mixes the heads.
class SelfAttention {
 public:
  SelfAttention(const Scope& scope, int64_t width, int64_t heads, const TransformerOptions& options = {});

  Tensor operator()(const Tensor& x, Mode mode, const AttentionContext& context = {}) const;

 private:
  std::string name_;
  int64_t heads_;
  bool is_causal_;
  double dropout_;
  Linear in_;
  Linear out_;
};

/// x + attn(ln_1(x)), and then x + mlp(ln_2(x)), where the mlp is four times as wide and has the tanh GELU.
class TransformerBlock {
 public:
  TransformerBlock(const Scope& scope, int64_t width, int64_t heads, const TransformerOptions& options = {});

  Tensor operator()(const Tensor& x, Mode mode, const AttentionContext& context = {}) const;

 private:
  std::string name_;
  double dropout_;
  LayerNorm attention_norm_;
  SelfAttention attention_;
  LayerNorm mlp_norm_;
  Linear up_;
  Linear down_;
};

}  // namespace graft
