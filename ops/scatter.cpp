// A plain assignment to looked-up elements could collide. So a maximum first finds which index is the last
// to name each element, and then only that one adds its value.
#include "ops/scatter.h"

#include "ops/detail/common_type.h"
#include "ops/detail/targets.h"
#include "ops/detail/whole_number.h"

namespace graft {
namespace {

using namespace detail;

struct Scattering {
  Scattering(OpCall& call, const Tensor& t, int axis, const Tensor& indices)
      : element(iterate(indices.sizes())),
        target(target_of(call, t, axis, indices, element)),
        turn(position(element[call.axis(t, axis)] + 1)) {
    const auto forward = [&](const Slots& s) {
      s.v = 0;
      s.v.at(target).max_with(turn);
    };
    last_turn =
        call.make({.operands = {indices}, .shape = t.shape(), .type = ElementType::i32, .forward = forward});
  }

  Indices element;   // Runs over the indices.
  Indices target;    // In t.
  Expr turn;         // Counts the indices along the axis, from 1.
  Tensor last_turn;  // For each element of t. It is 0 if no index names that.
};

}  // namespace

Tensor scatter(const Tensor& t, int axis, const Tensor& indices, const Tensor& source, Where where) {
  OpCall call("scatter", {t, indices, source}, where);
  const Scattering by(call, t, axis, indices);
  require_source(call, source, indices.sizes());
  const Indices each = iterate(t.sizes());
  const auto forward = [&](const Slots& s) {
    s.v.at(each) = select(s.v3.at(each), 0, s.v1.at(each));
    s.v.at(by.target) += select(s.v3.at(by.target) == by.turn, s.v2.at(by.element), 0);
  };
  return call.rearrange({.operands = {t, source, by.last_turn, indices},
                         .shape = t.shape(),
                         .type = joined_type({t, source}),
                         .forward = forward});
}

Tensor scatter(const Tensor& t, int axis, const Tensor& indices, ExactNumber value, Where where) {
  OpCall call("scatter", {t, indices}, where);
  const bool is_integer = holds_integers(t.type());
  if (is_integer && !holds_exactly(arithmetic_type(t.type()), value))
    call.fail(text("integers cannot be set to ", exact_text(value)));
  const Expr number = is_integer ? whole_if_possible(value) : Expr(value);
  const Scattering by(call, t, axis, indices);
  const auto forward = [&](const Slots& s) { s.v = select(s.v2, number, s.v1); };
  return call.rearrange({.operands = {t, by.last_turn}, .type = t.type(), .forward = forward});
}

}  // namespace graft
