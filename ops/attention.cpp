#include "ops/attention.h"

#include <limits>

#include "ops/detail/attention_products.h"
#include "ops/detail/checked_values.h"
#include "ops/detail/softmax.h"
#include "ops/random.h"

namespace graft {
namespace {

using namespace detail;

constexpr int sample_axis = 0;
constexpr int head_axis = 1;
constexpr int position_axis = 2;
constexpr int width_axis = 3;

void check_operands(OpCall& call, const Tensor& q, const Tensor& k, const Tensor& v) {
  call.require_rank(q, 4, "[n, heads, queries, width]");
  call.require_rank(k, 4, "[n, key_heads, keys, width]");
  call.require_rank(v, 4, "[n, key_heads, keys, value_width]");
  call.require_equal("the keys' number of samples", k.size(sample_axis), q.size(sample_axis));
  call.require_equal("the keys' width", k.size(width_axis), q.size(width_axis));
  call.require_equal("the values' number of samples", v.size(sample_axis), k.size(sample_axis));
  call.require_equal("the values' number of heads", v.size(head_axis), k.size(head_axis));
  call.require_equal("the number of values", v.size(position_axis), k.size(position_axis));
}

// Where a mask or a bias has its element for this score.
Indices broadcast_indices(OpCall& call, const std::string& what, const Tensor& t, const Sizes& sizes,
                          const Indices& score) {
  if (t.rank() > sizes.size()) call.fail(what + " must broadcast to [n, heads, queries, keys]");
  Indices indices;
  size_t axis = sizes.size() - t.rank();
  for (const Size& size : t.sizes()) {
    if (size != 1) call.require_equal(text("axis ", indices.size(), " of ", what), size, sizes[axis]);
    indices.push_back(size == 1 ? Index(0) : score[axis]);
    ++axis;
  }
  return indices;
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
  if (options.causal)
    conditions.push_back(key <= position(score[position_axis]) + call.offset(options.offset));
  if (options.key_lengths) {
    call.require_integers(options.key_lengths);
    call.require_vector("the key lengths", options.key_lengths, sizes[sample_axis]);
    const Tensor lengths = checked_lengths(call, "the key lengths", options.key_lengths, sizes.back());
    conditions.push_back(key < lengths.value()(score[sample_axis]));
  }
  if (options.mask) {
    const Indices element = broadcast_indices(call, "the mask", options.mask, sizes, score);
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
  const Indices in_bias = bias ? broadcast_indices(call, "the bias", bias, scores.sizes(), score) : Indices{};

  const auto forward = [&](const Slots& s) {
    Expr value = scale * s.v1.at(score);
    if (bias) value = select(bias.value().at(in_bias) == hidden, hidden, value + bias.value().at(in_bias));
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
  const AttentionProducts products(call, q, k, v, hides_keys && !options.hidden_is_finite);
  const Expr scale = options.scale ? Expr(*options.scale) : 1 / sqrt(Expr(q.size(width_axis)));
  const Tensor masked = scale_and_mask(products.scores(), scale, options, where);
  const Tensor weights = softmax({"attention_weights", {masked}, where}, masked, -1, SoftmaxUse::masked);
  return products.mix(dropout(weights, options.dropout, options.mode, where));
}

}  // namespace graft
