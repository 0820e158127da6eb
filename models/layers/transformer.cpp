#include "models/layers/transformer.h"

#include "models/layers/attention_heads.h"
#include "models/layers/padding.h"
#include "ops/ops.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

// How much wider than the residual stream a block's mlp is.
constexpr int64_t mlp_expansion = 4;

LinearOptions projection(int64_t inputs, const Initializer& init) {
  return {.inputs = inputs, .init = init, .transposed = true};
}

Tensor harmless(const Tensor& x, const AttentionContext& context) {
  if (!context.lengths || context.packing) return x;  // Packing leaves zeros for the padding.
  const Tensor offset = context.memory != nullptr ? context.memory->position() : Tensor();
  return with_harmless_padding(x, context.lengths, offset);
}

}  // namespace

SelfAttention::SelfAttention(const Scope& scope, int64_t width, int64_t heads,
                             const TransformerOptions& options)
    : name_(scope.name()),
      heads_(heads),
      is_causal_(options.causal),
      dropout_(options.dropout),
      in_(scope / "c_attn", 3 * width, projection(width, options.init)),
      out_(scope / "c_proj", width, projection(width, options.residual_init)) {
  const OptionChecks checks(name_);
  checks.at_least("heads", heads, 1).fraction("dropout", dropout_);
  if (width % heads != 0) checks.fail(text("a width of ", width, " cannot be split into ", heads, " heads"));
}

Tensor SelfAttention::operator()(const Tensor& x, Mode mode, const AttentionContext& context) const {
  const OptionChecks checks(name_);
  if (x.rank() != 3)
    checks.fail(text('\'', x.name(), "' must be [n, length, width], not ", to_string(x.shape())));
  const Packing& packing = context.packing;
  if (packing && !is_causal_ && !context.lengths)
    checks.fail("attention that is not causal needs the lengths of packed sequences");
  if (packing.shares_start() && !is_causal_) checks.fail("only causal attention can take a shared_start");
  const std::vector<Tensor> parts = chunk(packing.unpack(in_(harmless(x, context))), 3);
  const Tensor queries = split_heads(parts[0], heads_).named(name_ + ".queries");
  Tensor keys = split_heads(parts[1], heads_).named(name_ + ".keys");
  Tensor values = split_heads(parts[2], heads_).named(name_ + ".values");

  // The padding is harmless by now, and a cache starts at zero.
  AttentionOptions options{.causal = is_causal_,
                           .key_lengths = context.lengths,
                           .dropout = dropout_,
                           .mode = mode,
                           .hidden_is_finite = true};
  if (context.memory != nullptr) {
    if (!is_causal_) checks.fail("only causal attention can read a sequence piece by piece");
    keys = cached(*context.memory, keys);
    values = cached(*context.memory, values);
    options.offset = context.memory->position();
  }
  const Tensor mixed = attention(queries, keys, values, options).named(name_);
  return packing.dropout(out_(packing.pack(join_heads(mixed))), dropout_, mode);
}

TransformerBlock::TransformerBlock(const Scope& scope, int64_t width, int64_t heads,
                                   const TransformerOptions& options)
    : name_(scope.name()),
      dropout_(options.dropout),
      attention_norm_(scope / "ln_1", width),
      attention_(scope / "attn", width, heads, options),
      mlp_norm_(scope / "ln_2", width),
      up_(scope / "mlp" / "c_fc", mlp_expansion * width, projection(width, options.init)),
      down_(scope / "mlp" / "c_proj", width, projection(mlp_expansion * width, options.residual_init)) {}

Tensor TransformerBlock::operator()(const Tensor& x, Mode mode, const AttentionContext& context) const {
  const Tensor stream = harmless(x, context);
  const Tensor from_attention = attention_(attention_norm_(stream), mode, context);
  const Tensor attended = (stream + from_attention).named(name_ + ".attended");
  const Tensor widened = gelu_tanh(up_(mlp_norm_(attended)));
  const Tensor change = down_(widened);
  return (attended + context.packing.dropout(change, dropout_, mode)).named(name_);
}

}  // namespace graft
