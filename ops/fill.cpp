#include "ops/fill.h"

#include "ops/detail/op_call.h"
#include "ops/detail/positions.h"

namespace graft {

Tensor full(const Graph& graph, const Shape& shape, double value, Where where) {
  return make_op(graph, {.name = "full", .shape = shape, .forward = [&](const Slots& s) { s.v = value; }},
                 where);
}

Tensor zeros(const Graph& graph, const Shape& shape, Where where) { return full(graph, shape, 0, where); }

Tensor arange(const Graph& graph, const Shape& shape, const Tensor& start, Where where) {
  const Expr first = start ? detail::OpCall("arange", {start}, where).offset(start) : Expr(0);
  const Index element = iterate(shape.elements());
  const auto forward = [&](const Slots& s) {
    s.v.viewed({shape.elements()})(element) = first + position(element);
  };
  const Requirement is_exact{.left = shape.elements(),
                             .relation = Requirement::Relation::at_most,
                             .right = detail::max_positions,
                             .what = "the number of elements"};
  return make_op(graph,
                 {.name = "arange",
                  .shape = shape,
                  .type = first.type(),
                  .requirements = {is_exact},
                  .forward = forward},
                 where);
}

}  // namespace graft
