#include "ops/logical.h"

#include "ops/detail/axes.h"

namespace graft {
namespace {

using Connective = Expr (*)(const Expr&, const Expr&);

Tensor connected(const std::string& name, const Tensor& a, const Tensor& b, Connective connective,
                 Where where) {
  const auto forward = [&](const Slots& s) { s.v = connective(s.v1, s.v2); };
  return make_op({.name = name, .operands = {a, b}, .type = ElementType::boolean, .forward = forward}, where);
}

enum class Quantifier : uint8_t { some, every };

// It finds the largest or the smallest truth as a float, since vector code reduces only those.
Tensor quantified(const std::string& name, const Tensor& t, const ReduceOptions& options,
                  Quantifier quantifier, Where where) {
  const detail::OpCall call(name, {t}, where);
  const detail::Grouping by(call, t, options);
  const auto forward = [&](const Slots& s) {
    const Expr truth = s.v1.at(by.element) != 0;
    const Place extreme = s.temp("extreme", by.shape).at(by.group);
    if (quantifier == Quantifier::some) {
      extreme.max_with(truth);
    } else {
      extreme.min_with(truth);
    }
    s.v.at(by.group) = extreme > 0;
  };
  return make_op({.name = name,
                  .operands = {t},
                  .shape = by.shape,
                  .type = ElementType::boolean,
                  .forward = forward,
                  .traits = {.combines = OpTraits::Combines::nonlinearly}},
                 where);
}

}  // namespace

Tensor logical_not(const Tensor& t, Where where) {
  const auto forward = [](const Slots& s) { s.v = logical_not(s.v1); };
  return make_op({.name = "logical_not", .operands = {t}, .type = ElementType::boolean, .forward = forward},
                 where);
}

Tensor logical_and(const Tensor& a, const Tensor& b, Where where) {
  return connected("logical_and", a, b, logical_and, where);
}

Tensor logical_or(const Tensor& a, const Tensor& b, Where where) {
  return connected("logical_or", a, b, logical_or, where);
}

Tensor logical_xor(const Tensor& a, const Tensor& b, Where where) {
  return connected("logical_xor", a, b, logical_xor, where);
}

Tensor any(const Tensor& t, const ReduceOptions& options, Where where) {
  return quantified("any", t, options, Quantifier::some, where);
}

Tensor all(const Tensor& t, const ReduceOptions& options, Where where) {
  return quantified("all", t, options, Quantifier::every, where);
}

}  // namespace graft
