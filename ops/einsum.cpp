#include "ops/einsum.h"

#include "ops/detail/common_type.h"
#include "ops/detail/contraction.h"
#include "ops/detail/op_call.h"

namespace graft {
namespace {

// As logics, ".", "@" and "T" are no einsum specs.
std::string logic_of(const Subscripts& subscripts) {
  const std::string& spec = subscripts.spec;
  return spec.size() == 1 ? text(spec, "->", spec) : spec;
}

Tensor einsum_op(const std::string& name, const Subscripts& subscripts, const std::vector<Tensor>& operands,
                 const OpCode& forward) {
  return detail::OpCall(name, operands, subscripts.where)
      .make({.logic = logic_of(subscripts), .type = detail::common_type(operands), .forward = forward});
}

}  // namespace

Tensor einsum(const Subscripts& subscripts, const std::vector<Tensor>& operands) {
  if (operands.size() > 2) return detail::contract_in_pairs(logic_of(subscripts), operands, subscripts.where);
  if (operands.size() == 2) return einsum_op("einsum", subscripts, operands, detail::multiply_add);
  return einsum_op("einsum", subscripts, operands, [](const Slots& s) { s.v += s.v1; });
}

Tensor outer_sum(const Subscripts& subscripts, const Tensor& a, const Tensor& b) {
  return einsum_op("outer_sum", subscripts, {a, b}, [](const Slots& s) { s.v += s.v1 + s.v2; });
}

Tensor einsum_max(const Subscripts& subscripts, const Tensor& t) {
  return einsum_op("einsum_max", subscripts, {t}, [](const Slots& s) { s.v.max_with(s.v1); });
}

Tensor einsum_max(const Subscripts& subscripts, const Tensor& a, const Tensor& b) {
  return einsum_op("einsum_max", subscripts, {a, b}, [](const Slots& s) { s.v.max_with(s.v1 + s.v2); });
}

}  // namespace graft
