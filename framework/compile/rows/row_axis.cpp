#include "framework/compile/rows/row_axis.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "framework/ir/assignment.h"

namespace graft::compile {
namespace {

using namespace ir;

// How far apart two elements lie that differ by 1 on the next axis out.
int64_t period_of(RowAxis axis) { return axis.stride * axis.extent; }

void cut_iterators_at(int64_t boundary, Assignment& statement, const Access& access) {
  for (size_t i = 0; i < statement.space.size(); ++i) {
    const int64_t stride = stride_along(access, i);
    if (stride <= 0 || stride >= boundary || boundary % stride != 0) continue;
    const int64_t inner_extent = boundary / stride;
    const int64_t extent = statement.space[i];
    if (extent > inner_extent && extent % inner_extent == 0) split_iterator(statement, i, inner_extent);
  }
}

template <class Part>
bool treats_as_digits(const Part& part, const std::vector<size_t>& iterators, const Extents& space) {
  return !any_part(part, [&](const Index& index) {
    const auto tells_apart = [&](size_t outer, size_t inner) {
      return index.scale(outer) != index.scale(inner) * space[inner];
    };
    return std::ranges::adjacent_find(iterators, tells_apart) != iterators.end();
  });
}

}  // namespace

std::vector<size_t> iterators_along(Assignment& statement, const Access& access, RowAxis axis,
                                    const Nodes& nodes) {
  if (product(statement.space) == 0) return {};
  flatten_accesses(statement, nodes);
  cut_iterators_at(axis.stride, statement, access);
  cut_iterators_at(period_of(axis), statement, access);

  const auto stride_of = [&](size_t i) { return stride_along(access, i); };
  std::vector<size_t> found = iterators_where(statement, [&](size_t i) {
    return statement.space[i] > 1 && stride_of(i) >= axis.stride && stride_of(i) < period_of(axis);
  });
  std::ranges::sort(found, std::greater{}, stride_of);
  const bool walks_the_axis = !found.empty() && stride_of(found.back()) == axis.stride &&
                              product(extents_of(found, statement.space)) == axis.extent;
  return walks_the_axis ? found : std::vector<size_t>{};
}

bool can_merge(const Access& access, const std::vector<size_t>& iterators, const Extents& space) {
  return treats_as_digits(access, iterators, space);
}

bool merge_into_rows(Assignment& statement, const std::vector<size_t>& iterators) {
  if (iterators.empty() || !treats_as_digits(statement, iterators, statement.space)) return false;
  const int64_t rows = product(extents_of(iterators, statement.space));

  // The innermost digit counts on through all the rows, and the others are left out.
  std::vector<size_t> order =
      iterators_where(statement, [&](size_t i) { return std::ranges::count(iterators, i) == 0; });
  order.insert(order.begin(), iterators.back());
  reorder_iterators(statement, order);
  statement.space[0] = rows;

  return !any_part(statement, [&](const Subscript& subscript) {
    const int64_t scale = subscript.index.scale(0);
    return scale * subscript.stride < 0 || (scale != 0 && is_checked(subscript, statement.space));
  });
}

bool stays_in_first_row(const Access& access, RowAxis axis, const Extents& space, const Nodes& nodes) {
  const int64_t period = period_of(axis);
  if (nodes[access.node].elements() % period != 0) return false;

  // Steps of whole periods stay in the row. A checked subscript may be anywhere on its axis.
  Index known;
  int64_t unknown = 0;
  for (const Subscript& subscript : access.subscripts) {
    if (!is_checked(subscript, space)) {
      known.add(subscript.index, subscript.stride);
    } else if (subscript.stride % period != 0) {
      unknown += subscript.stride * (subscript.extent - 1);
    }
  }
  known.offset %= period;
  std::ranges::replace_if(known.scales, [&](int64_t scale) { return scale % period == 0; }, 0);
  const auto [low, high] = range(known, space);
  return low >= 0 && high + unknown < axis.stride;
}

std::optional<RowAxis> row_axis_of(const Access& access, const Extents& space, const Nodes& nodes) {
  const RowAxis axis{.stride = stride_along(access, 0), .extent = space[0]};
  Extents first_row = space;
  first_row[0] = 1;
  if (axis.stride <= 0 || !stays_in_first_row(access, axis, first_row, nodes)) return std::nullopt;
  return axis;
}

NodeId add_resized(Nodes& nodes, NodeId node, RowAxis axis, int64_t rows, std::string role) {
  const int64_t outer = nodes[node].elements() / period_of(axis);
  Extents dims{rows};
  if (outer > 1) dims.insert(dims.begin(), outer);
  if (axis.stride > 1) dims.push_back(axis.stride);
  const NodeId resized = add_temporary(nodes, node, std::move(role), std::move(dims));
  nodes[resized].standing = nodes[node].standing;
  return resized;
}

void move_to_resized(Access& access, RowAxis axis, NodeId resized, const Nodes& nodes) {
  const int64_t period = period_of(axis);
  const int64_t new_period = nodes[resized].elements() / (nodes[access.node].elements() / period);
  const auto rescale = [&](int64_t& step) { step = step / period * new_period + step % period; };
  for (Subscript& subscript : access.subscripts) rescale(subscript.stride);
  Subscript& flat = access.subscripts.front();
  rescale(flat.index.offset);
  std::ranges::for_each(flat.index.scales, rescale);
  flat.extent = nodes[resized].elements();
  access.node = resized;
}

Assignment copy_operand(const Assignment& statement, Access& read, const std::vector<size_t>& iterators,
                        Nodes& nodes) {
  const Access dense = add_dense_temporary(nodes, read.node, ".rows", statement.space, iterators);
  Assignment copy{.space = statement.space, .target = dense, .value = load(read), .where = statement.where};
  reorder_iterators(copy, iterators);
  read = dense;
  return copy;
}

}  // namespace graft::compile
