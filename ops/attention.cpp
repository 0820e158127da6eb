#include "ops/attention.h"

#include <limits>

#include "ops/detail/attention_products.h"
#include "ops/detail/axes.h"
#include "ops/detail/checked_values.h"
#include "ops/detail/softmax.h"
#include "ops/random.h"

namespace graft {
namespace {

using namespace detail;

void check_operands(OpCall& call, const Tensor& q, const Tensor& k, const Tensor& v) {
  call.require_rank(q, 4, "[n, heads, queries, width]");
  call.require_rank(k, 4, "[n, key_heads, keys, width]");
  call.require_rank(v, 4, "[n, key_heads, keys, value_width]");
  call.require_equal("the keys' number of samples", k.size(AttentionAxis::sample),
                     q.size(AttentionAxis::sample));
  call.require_equal("the keys' width", k.size(AttentionAxis::width), q.size(AttentionAxis::width));
  call.require_equal("the values' number of samples", v.size(AttentionAxis::sample),
                     k.size(AttentionAxis::sample));
  call.require_equal("the values' number of heads", v.size(AttentionAxis::head), k.size(AttentionAxis::head));
  call.require_equal("the number of values", v.size(AttentionAxis::position),
                     k.size(AttentionAxis::position));
}

// Where a mask or a bias has its element for this score.
Indices indices_at_score(OpCall& call, const std::string& what, const Tensor& t, const Sizes& sizes,
                         const Indices& score) {
  if (t.rank() > sizes.size()) call.fail(what + " must broadcast to [n, heads, queries, keys]");
  return broadcast_indices(call, t.sizes(), sizes, score,
                           [&](size_t axis) { return text("axis ", axis, " of ", what); });
}

// Read as true and false, a mask that was meant to be added would hide just the keys that it allows.
Tensor checked_mask(const OpCall& call, const Tensor& mask) {
  const auto is_count = [](const Expr& value) {
    return (value >= 0) * is_finite(value) * (value == floor(value));
  };
  return checked_values(
      call, mask, is_count,
      text("the mask '", mask.name(), "' must hold 1 where a query sees a key, and 0 where not. ",
           "Pass one that is added to the scores, such as of 0 and -inf, as `bias`"));
}

// For each of the masks given, whether it lets the score's query see its key.
std::vector<Expr> visibility(OpCall& call, const AttentionOptions& options, const Sizes& sizes,
                             const Indices& score) {
  const Expr key = position(score.back());
  std::vector<Expr> conditions;
  if (options.offset && !options.causal) call.fail("an offset means nothing without the causal mask");
  if (options.window != 0 && !options.causal) call.fail("a window needs the causal mask");
  if (options.window < 0) call.fail(text("the window is ", options.window, ", but must be 0 or more"));
  if (options.causal) {
    const Expr offset =
        call.offset(options.offset, sizes[AttentionAxis::sample], score[AttentionAxis::sample]);
    const Expr query = position(score[AttentionAxis::position]) + offset;
    conditions.push_back(key <= query);
    if (options.window > 0) conditions.push_back(query - key < Expr(Size(options.window)));
  }
  if (options.key_lengths) {
    call.require_integers(options.key_lengths);
    call.require_vector("the key lengths", options.key_lengths, sizes[AttentionAxis::sample]);
    const Tensor lengths = checked_lengths(call, "the key lengths", options.key_lengths, sizes.back());
    conditions.push_back(key < lengths.value()(score[AttentionAxis::sample]));
  }
  if (options.mask) {
    const Indices element = indices_at_score(call, "the mask", options.mask, sizes, score);
    conditions.emplace_back(checked_mask(call, options.mask).value().at(element));
  }
  return conditions;
}

// The scores times the scale plus the bias, and -inf for the keys that a query does not see.
Tensor scale_and_mask(const Tensor& scores, const Expr& scale, const AttentionOptions& options, Where where) {
  constexpr double hidden = -std::numeric_limits<double>::infinity();
  const Tensor& bias = options.bias;
  OpCall call("attention", {scores, options.offset, options.key_lengths, options.mask, bias}, where);
  const Indices score = iterate(scores.sizes());
  const std::vector<Expr> conditions = visibility(call, options, scores.sizes(), score);
  const Indices in_bias = bias ? indices_at_score(call, "the bias", bias, scores.sizes(), score) : Indices{};

  const auto forward = [&](const Slots& s) {
    Expr value = scale * s.v1.at(score);
    if (bias) {
      const Expr added = bias.value().at(in_bias);
      value = options.hidden_is_finite ? value + added : select(added == hidden, hidden, value + added);
    }
    for (const Expr& sees : conditions) value = select(sees, value, hidden);
    s.v.at(score) = value;
  };
  // Softmax already gives masked scores no gradient.
  const auto backprop = [&](const Slots& s) {
    s.g1 += scale * s.g;
    if (bias) bias.grad().at(in_bias) += s.g.at(score);
  };
  return call.make({.shape = scores.shape(), .forward = forward, .backprop = backprop});
}

}  // namespace

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options,
                 Where where) {
  OpCall call("attention", {q, k, v}, where);
  check_operands(call, q, k, v);
  const bool hides_keys = options.causal || options.key_lengths || options.mask || options.bias;
  const bool shields = hides_keys && !options.hidden_is_finite;
  const AttentionProducts products(call, q, k, v, shields);
  const Expr scale = options.scale ? Expr(*options.scale) : 1 / sqrt(Expr(q.size(AttentionAxis::width)));
  const Tensor masked = scale_and_mask(products.scores(), scale, options, where);
  const OpCall weighing("attention_weights", {masked}, where);
  const Tensor weights = softmax(weighing, masked, AttentionAxis::key, SoftmaxUse::masked);
  const Tensor kept = dropout(weights, options.dropout, options.mode, where);
  const bool reads_cache = options.offset && options.hidden_is_finite && !v.has_grad();
  return reads_cache ? products.mix_cached(kept) : products.mix(kept);
}

}  // namespace graft
