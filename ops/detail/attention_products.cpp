#include "ops/detail/attention_products.h"

#include <limits>

#include "framework/ir/attention.h"

namespace graft::detail {
namespace {

Expr finite_or_zero(const Expr& value) { return select(is_finite(value), value, 0); }

Tensor finite_part(const Tensor& t, Where where) {
  return unary_op(
      "finite_part", t, [](const Slots& s) { s.v = finite_or_zero(s.v1); },
      [](const Slots& s) { s.g1 += s.g; }, where);
}

// The same, as a temporary of another operator.
Place finite_part(const Slots& s, const std::string& name, const Tensor& t) {
  const Place part = s.temp(name, t.shape());
  const Indices element = iterate(t.sizes());
  part.at(element) = finite_or_zero(t.value().at(element));
  return part;
}

}  // namespace

AttentionProducts::AttentionProducts(OpCall& call, const Tensor& q, const Tensor& k, const Tensor& v,
                                     bool shields)
    : call_(call), q_(q), k_(k), v_(v), shields_(shields) {
  const Size heads_per_group =
      call.divided("the query heads", q.size(AttentionAxis::head), k.size(AttentionAxis::head));
  sample_ = iterate(q.size(AttentionAxis::sample));
  key_head_ = iterate(k.size(AttentionAxis::head));
  head_ = heads_per_group * key_head_ + iterate(heads_per_group);
  query_ = iterate(q.size(AttentionAxis::position));
  key_ = iterate(k.size(AttentionAxis::position));
}

// Forwards, a bad query or key spoils only its own scores, which the masks then replace.
Tensor AttentionProducts::scores() const {
  const Index feature = iterate(q_.size(AttentionAxis::width));
  OpSpec spec{.operands = {q_, k_},
              .shape = q_.shape().replaced(AttentionAxis::width, {k_.size(AttentionAxis::position)})};
  spec.forward = [&](const Slots& s) {
    s.v.at(score()) += s.v1.at(of_query(feature)) * s.v2.at(of_key(feature));
  };
  spec.backprop = [&](const Slots& s) {
    const Place queries = shields_ ? finite_part(s, "finite_queries", q_) : s.v1;
    const Place keys = shields_ ? finite_part(s, "finite_keys", k_) : s.v2;
    s.g1.at(of_query(feature)) += s.g.at(score()) * keys.at(of_key(feature));
    s.g2.at(of_key(feature)) += s.g.at(score()) * queries.at(of_query(feature));
  };
  return call_.make(spec);
}

Tensor AttentionProducts::mix(const Tensor& weights) const {
  if (!shields_) return multiply_values(weights, v_);
  const Tensor finite_weights = finite_part(weights, call_.where());
  const Tensor finite_values = finite_part(v_, call_.where());
  return restore_nan(multiply_values(finite_weights, finite_values), weights);
}

// To skip 0 times a value, a strip must know that the value is finite. Many queries repay that check, but a
// few need `nonzero_mul`. The choice is folded away once the sizes are bound.
Tensor AttentionProducts::mix_cached(const Tensor& weights) const {
  const Expr has_few_queries =
      Expr(q_.size(AttentionAxis::position)) < Expr(Size(ir::fewest_queries_along_lanes));
  OpSpec spec = product_with_values(weights, v_);
  spec.forward = [&](const Slots& s) {
    s.v += select(has_few_queries, nonzero_mul(s.v1, s.v2), s.v1 * s.v2);
  };
  spec.backprop = [](const Slots& s) {
    s.g1 += s.g * s.v2;
    s.g2 += s.g * s.v1;  // Frozen values may be unfrozen later.
  };
  return call_.make(spec);
}

OpSpec AttentionProducts::product_with_values(const Tensor& weights, const Tensor& values) const {
  const Index column = iterate(v_.size(AttentionAxis::width));
  return {.operands = {weights, values},
          .shape = q_.shape().replaced(AttentionAxis::width, {v_.shape().axes().back()}),
          .projections = {of_query(column), score(), of_key(column)},
          .forward = multiply_add};
}

Tensor AttentionProducts::multiply_values(const Tensor& weights, const Tensor& values) const {
  return call_.make(product_with_values(weights, values));
}

// A taint is 0 or NaN. A query has one if a weight of its own is NaN, or if it gives weight to a bad value.
Tensor AttentionProducts::restore_nan(const Tensor& mixed, const Tensor& weights) const {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const Index column = iterate(v_.size(AttentionAxis::width));
  const auto query_taint = [&](const Slots& s) {
    return s.temp("query_taint", q_.shape().replaced(AttentionAxis::width, {}))(sample_, head_, query_);
  };
  const auto forward = [&](const Slots& s) {
    const Place key_taint =
        s.temp("key_taint", v_.shape().replaced(AttentionAxis::width, {}))(sample_, key_head_, key_);
    key_taint += select(is_finite(s.v3.at(of_key(column))), 0, nan);
    query_taint(s) += nonzero_mul(s.v2.at(score()), key_taint);
    s.v.at(of_query(column)) = s.v1.at(of_query(column)) + query_taint(s);
  };
  const auto backprop = [&](const Slots& s) {
    s.g1.at(of_query(column)) += nonzero_mul(s.g.at(of_query(column)), 1 + query_taint(s));
  };
  return call_.make(
      {.operands = {mixed, weights, v_}, .shape = mixed.shape(), .forward = forward, .backprop = backprop});
}

}  // namespace graft::detail
