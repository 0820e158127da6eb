#include "ops/gather.h"

#include "ops/detail/axes.h"
#include "ops/detail/common_type.h"

namespace graft {
namespace {

using namespace detail;

// The ids' axes, and then one more, which is an output.
Shape with_features(const Tensor& ids, const Axis& features) {
  const Shape of_ids = ids.shape();
  Shape shape = {.batch = of_ids.batch, .output = of_ids.after(of_ids.batch.size()).axes()};
  shape.output.push_back(features);
  return shape;
}

// The element of t that an element of the indices leads to.
Indices target_of(OpCall& call, const Tensor& t, int axis, const Tensor& indices, const Indices& element) {
  const size_t along = call.axis(t, axis);
  call.require_integers(indices);
  call.require_rank(indices, t.rank(), text("of rank ", t.rank()));
  for (size_t other = 0; other < t.rank(); ++other) {
    if (other == along) continue;
    call.require_at_most(text("axis ", other, " of the indices"), indices.sizes()[other], t.sizes()[other]);
  }
  return replaced(element, along, {lookup(indices.value().at(element))});
}

}  // namespace

Tensor embedding(const Tensor& table, const Tensor& ids, Where where) {
  const OpCall call("embedding", {table, ids}, where);
  call.require_rank(table, 2, "[count, width]");
  call.require_integers(ids);
  const Indices id = iterate(ids.sizes());
  const Index column = iterate(table.size(1));
  return call.make(
      {.shape = with_features(ids, table.shape().axes()[1]),
       .type = table.type(),
       .forward = [&](const Slots& s) { s.v.at(id)(column) = s.v1(lookup(s.v2.at(id)), column); }});
}

Tensor gather(const Tensor& t, int axis, const Tensor& indices, Where where) {
  OpCall call("gather", {t, indices}, where);
  const Indices element = iterate(indices.sizes());
  const Indices target = target_of(call, t, axis, indices, element);
  const auto forward = [&](const Slots& s) { s.v.at(element) = s.v1.at(target); };
  return call.make({.shape = indices.shape(), .type = t.type(), .forward = forward});
}

Tensor scatter_add(const Tensor& t, int axis, const Tensor& indices, const Tensor& source, Where where) {
  OpCall call("scatter_add", {t, indices, source}, where);
  const Indices element = iterate(indices.sizes());
  const Indices target = target_of(call, t, axis, indices, element);
  call.require_rank(source, indices.rank(), "of the indices' rank");
  for (size_t each = 0; each < source.rank(); ++each) {
    call.require_equal(text("axis ", each, " of the source"), source.sizes()[each], indices.sizes()[each]);
  }
  const auto forward = [&](const Slots& s) {
    s.v = s.v1;
    s.v.at(target) += s.v3.at(element);
  };
  return call.make({.shape = t.shape(), .type = common_type({t, source}), .forward = forward});
}

Tensor one_hot(const Tensor& ids, const Size& classes, Where where) {
  const OpCall call("one_hot", {ids}, where);
  call.require_integers(ids);
  const Indices id = iterate(ids.sizes());
  return call.make({.shape = with_features(ids, classes),
                    .forward = [&](const Slots& s) { s.v.at(id)(lookup(s.v1.at(id))) = 1; }});
}

}  // namespace graft
