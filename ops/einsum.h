#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// An einsum spec, with rows (`"b|i; i->o => b|o"`) or in NumPy's spelling (`"bi,oi->bo"`), and the line that
/// uses it.
struct Subscripts {
  Subscripts(const char* text, Where line = Where::current()) : spec(text), where(line) {}
  Subscripts(std::string text, Where line = Where::current()) : spec(std::move(text)), where(line) {}

  std::string spec;
  Where where;
};

/// The product of the operands, summed over the labels that the result lacks. Sizes must be equal: nothing
/// broadcasts. One or two operands may have open shapes, which the spec helps to infer. More are contracted
/// in pairs, in a cheap order, which fixes their shapes.
Tensor einsum(const Subscripts& subscripts, const std::vector<Tensor>& operands);
template <std::same_as<Tensor>... Each>
Tensor einsum(const Subscripts& subscripts, const Each&... operands) {
  return einsum(subscripts, std::vector<Tensor>{operands...});
}

/// The same with a + b in place of a * b: `outer_sum("i,j->ij", a, b)`.
Tensor outer_sum(const Subscripts& subscripts, const Tensor& a, const Tensor& b);

/// The maximum of t, or of a + b, over the labels that the result lacks. Ties share the gradient.
Tensor einsum_max(const Subscripts& subscripts, const Tensor& t);
Tensor einsum_max(const Subscripts& subscripts, const Tensor& a, const Tensor& b);

}  // namespace graft
