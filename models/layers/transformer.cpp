#include "models/layers/transformer.h"

#include "models/layers/padding.h"
#include "ops/ops.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

LinearOptions projection(int64_t inputs, const Initializer& init, const TransformerOptions& options) {
  return {.inputs = inputs, .init = init, .transposed = true, .lora_rank = options.lora_rank};
}

// Writes the piece [n, heads, length, width] into a cache at the memory's position, and gives the whole
// cache.
Tensor cached(SequenceMemory& memory, const std::string& name, const Tensor& piece) {
  const Tensor cache = memory.declare(name, piece.shape().replaced(2, {memory.capacity()}));
  memory.add_write([&] {
    const Indices from = iterate(piece.sizes());
    Indices to = from;
    to[2] = lookup(memory.position()) + from[2];
    cache.value().at(to) = piece.value().at(from);
  });
  return cache;
}

Tensor harmless(const Tensor& x, const AttentionContext& context) {
  if (!context.lengths) return x;
  return with_harmless_padding(x, context.lengths,
                               context.memory != nullptr ? context.memory->position() : Tensor());
}

}  // namespace

SelfAttention::SelfAttention(const Scope& scope, int64_t width, int64_t heads,
                             const TransformerOptions& options)
    : name_(scope.name()),
      heads_(heads),
      is_causal_(options.causal),
      dropout_(options.dropout),
      in_(scope / "c_attn", 3 * width, projection(width, options.init, options)),
      out_(scope / "c_proj", width, projection(width, options.residual_init, options)) {
  const OptionChecks checks(name_);
  checks.at_least("heads", heads, 1).fraction("dropout", dropout_);
  if (width % heads != 0) checks.fail(text("a width of ", width, " cannot be split into ", heads, " heads"));
}

Tensor SelfAttention::operator()(const Tensor& x, Mode mode, const AttentionContext& context) const {
  const OptionChecks checks(name_);
  if (x.rank() != 3)
    checks.fail(text('\'', x.name(), "' must be [n, length, width], not ", to_string(x.shape())));
  const std::vector<Tensor> parts = chunk(in_(harmless(x, context)), 3);
  const auto by_head = [&](size_t part, const std::string& role) {
    return swap_axes(unflatten(parts[part], -1, {heads_, inferred}), 1, 2).named(text(name_, '.', role));
  };
  const Tensor queries = by_head(0, "queries");
  Tensor keys = by_head(1, "keys");
  Tensor values = by_head(2, "values");

  // The padding is harmless by now, and a cache starts at zero.
  AttentionOptions options{.causal = is_causal_,
                           .key_lengths = context.lengths,
                           .dropout = dropout_,
                           .mode = mode,
                           .hidden_is_finite = true};
  if (context.memory != nullptr) {
    if (!is_causal_) checks.fail("only causal attention can read a sequence piece by piece");
    keys = cached(*context.memory, keys.name(), keys);
    values = cached(*context.memory, values.name(), values);
    options.offset = context.memory->position();
  }
  const Tensor mixed = attention(queries, keys, values, options).named(name_);
  return dropout(out_(flatten(swap_axes(mixed, 1, 2), 2, 3)), dropout_, mode);
}

TransformerBlock::TransformerBlock(const Scope& scope, int64_t width, int64_t heads,
                                   const TransformerOptions& options)
    : name_(scope.name()),
      dropout_(options.dropout),
      attention_norm_(scope / "ln_1", width),
      attention_(scope / "attn", width, heads, options),
      mlp_norm_(scope / "ln_2", width),
      up_(scope / "mlp" / "c_fc", 4 * width, projection(width, options.init, options)),
      down_(scope / "mlp" / "c_proj", width, projection(4 * width, options.residual_init, options)) {}

Tensor TransformerBlock::operator()(const Tensor& x, Mode mode, const AttentionContext& context) const {
  const Tensor stream = harmless(x, context);
  const Tensor attended =
      (stream + attention_(attention_norm_(stream), mode, context)).named(name_ + ".attended");
  const Tensor change = down_(gelu_tanh(up_(mlp_norm_(attended))));
  return (attended + dropout(change, dropout_, mode)).named(name_);
}

}  // namespace graft
