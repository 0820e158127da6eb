#include "ops/gather.h"

#include "ops/detail/common_type.h"
#include "ops/detail/targets.h"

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

}  // namespace

Tensor embedding(const Tensor& table, const Tensor& ids, Where where) {
  const OpCall call("embedding", {table, ids}, where);
  call.require_rank(table, 2, "[count, width]");
  call.require_integers(ids);
  const Indices id = iterate(ids.sizes());
  const Index column = iterate(table.size(1));
  return call.rearrange(
      {.shape = with_features(ids, table.shape().axes()[1]),
       .type = table.type(),
       .forward = [&](const Slots& s) { s.v.at(id)(column) = s.v1(lookup(s.v2.at(id)), column); }});
}

Tensor gather(const Tensor& t, int axis, const Tensor& indices, Where where) {
  OpCall call("gather", {t, indices}, where);
  const Indices element = iterate(indices.sizes());
  const Indices target = target_of(call, t, axis, indices, element);
  const auto forward = [&](const Slots& s) { s.v.at(element) = s.v1.at(target); };
  return call.rearrange({.shape = indices.shape(), .type = t.type(), .forward = forward});
}

Tensor scatter_add(const Tensor& t, int axis, const Tensor& indices, const Tensor& source, Where where) {
  OpCall call("scatter_add", {t, indices, source}, where);
  const Indices element = iterate(indices.sizes());
  const Indices target = target_of(call, t, axis, indices, element);
  require_source(call, source, indices.sizes());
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
