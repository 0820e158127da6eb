#include "models/layers/padding.h"

#include "ops/detail/op_call.h"

namespace graft {

Tensor with_harmless_padding(const Tensor& x, const Tensor& lengths, const Tensor& offset, Where where) {
  // A product of two such numbers, as in a norm or a score, is far from overflowing.
  constexpr double largest_harmless = 0x1p32;
  detail::OpCall call("padding", {x, lengths, offset}, where);
  call.require_rank(x, 3, "[n, length, width]");
  call.require_vector("the lengths", lengths, x.size(0));
  const Indices element = iterate(x.sizes());
  const Expr time = position(element[1]) + call.offset(offset, x.size(0), element[0]);
  const Expr is_inside = time < lengths.value()(element[0]);
  const auto forward = [&](const Slots& s) {
    const Place value = s.v1.at(element);
    const Expr is_harmless = abs(value) <= largest_harmless;
    const Expr is_kept = is_inside + is_harmless;  // Either of them.
    s.v.at(element) = select(is_kept, value, 0);
  };
  return call.make({.shape = x.shape(), .forward = forward});
}

}  // namespace graft
