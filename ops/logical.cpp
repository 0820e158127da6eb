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

using JoinTruths = void (*)(const Place& result, const Place& element);

Tensor quantified(const std::string& name, const Tensor& t, const ReduceOptions& options, JoinTruths join,
                  Where where) {
  const detail::OpCall call(name, {t}, where);
  const detail::Grouping by(call, t, options);
  return make_op({.name = name,
                  .operands = {t},
                  .shape = by.shape,
                  .type = ElementType::boolean,
                  .forward = [&](const Slots& s) { join(s.v.at(by.group), s.v1.at(by.element)); },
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
  const auto join = [](const Place& result, const Place& element) { result.max_with(element); };
  return quantified("any", t, options, join, where);
}

Tensor all(const Tensor& t, const ReduceOptions& options, Where where) {
  const auto join = [](const Place& result, const Place& element) { result.min_with(element); };
  return quantified("all", t, options, join, where);
}

}  // namespace graft
