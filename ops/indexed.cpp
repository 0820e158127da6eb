#include "ops/indexed.h"

#include "ops/detail/axes.h"
#include "ops/detail/common_type.h"
#include "ops/detail/targets.h"

namespace graft {
namespace {

using namespace detail;

// The slices that a list names, side by side, and where each of their elements lies in the whole.
struct ListedSlices {
  ListedSlices(const OpCall& call, const Tensor& like, int axis, const Tensor& list) {
    call.require_integers(list);
    call.require_rank(list, 1, "a list, [count]");
    const size_t along = call.axis(like, axis);
    shape = like.shape().replaced(axis, {list.size(0)});
    element = iterate(shape.sizes());
    in_whole = replaced(element, along, {lookup(list.value()(element[along]))});
  }

  Shape shape;
  Indices element;
  Indices in_whole;
};

using SegmentCode = void (*)(const Place& segment, const Place& row);

void add_to_segment(const Place& segment, const Place& row) { segment += row; }
void raise_segment(const Place& segment, const Place& row) { segment.max_with(row); }

Tensor reduce_segments(OpCall& call, const Tensor& t, const Tensor& ids, const Size& segments,
                       SegmentCode accumulate, const OpTraits& traits = {}) {
  const ListedSlices rows(call, t, 0, ids);
  call.require_equal("the number of ids", ids.size(0), t.size(0));
  call.require_at_least("the number of segments", segments, 0);
  const auto forward = [&](const Slots& s) { accumulate(s.v.at(rows.in_whole), s.v1.at(rows.element)); };
  return call.make(
      {.shape = t.shape().replaced(0, {segments}), .type = t.type(), .forward = forward, .traits = traits});
}

}  // namespace

Tensor index_select(const Tensor& t, int axis, const Tensor& indices, Where where) {
  const OpCall call("index_select", {t, indices}, where);
  const ListedSlices slices(call, t, axis, indices);
  const auto forward = [&](const Slots& s) { s.v.at(slices.element) = s.v1.at(slices.in_whole); };
  return call.rearrange({.shape = slices.shape, .type = t.type(), .forward = forward});
}

Tensor index_add(const Tensor& t, int axis, const Tensor& indices, const Tensor& source, Where where) {
  OpCall call("index_add", {t, indices, source}, where);
  const ListedSlices slices(call, t, axis, indices);
  require_source(call, source, slices.shape.sizes());
  const auto forward = [&](const Slots& s) {
    s.v = s.v1;
    s.v.at(slices.in_whole) += s.v3.at(slices.element);
  };
  return call.make({.shape = t.shape(), .type = common_type({t, source}), .forward = forward});
}

Tensor segment_sum(const Tensor& t, const Tensor& ids, const Size& segments, Where where) {
  OpCall call("segment_sum", {t, ids}, where);
  return reduce_segments(call, t, ids, segments, add_to_segment);
}

Tensor segment_mean(const Tensor& t, const Tensor& ids, const Size& segments, Where where) {
  OpCall call("segment_mean", {t, ids}, where);
  const Tensor sums = reduce_segments(call, t, ids, segments, add_to_segment);
  const Index row = iterate(ids.size(0));
  const Tensor counts =
      call.make({.operands = {ids}, .shape = Shape{.output = {segments}}, .forward = [&](const Slots& s) {
                   s.v(lookup(s.v1(row))) += 1;
                 }});
  const Indices element = iterate(sums.sizes());
  return call.make({.operands = {sums, counts},
                    .shape = sums.shape(),
                    .projections = {element, element, {element[0]}},
                    .forward = [](const Slots& s) { s.v = s.v1 / max(s.v2, 1); },
                    .traits = {.combines = OpTraits::Combines::nonlinearly}});
}

Tensor segment_max(const Tensor& t, const Tensor& ids, const Size& segments, Where where) {
  OpCall call("segment_max", {t, ids}, where);
  return reduce_segments(call, t, ids, segments, raise_segment,
                         {.combines = OpTraits::Combines::nonlinearly});
}

}  // namespace graft
