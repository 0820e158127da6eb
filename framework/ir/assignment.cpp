#include "framework/ir/assignment.h"

#include <numeric>

namespace graft::ir {

bool reads(const Assignment& assignment, NodeId node) {
  bool found = false;
  for_each_read(assignment, [&](const Access& access) { found = found || access.node == node; });
  return found;
}

std::vector<Expr*> loads_in(Expr& expr) {
  std::vector<Expr*> loads;
  map(expr, [&](Expr& part) {
    if (part.is_load()) loads.push_back(&part);
  });
  return loads;
}

bool covers_target(const Assignment& assignment, const Nodes& nodes) {
  const Extents& space = assignment.space;
  const Access& target = assignment.target;
  const int64_t elements = nodes[target.node].elements();
  if (product(space) == 0) return elements == 0;
  return points_used(target, space) == elements && separates_its_iterators(target, space) &&
         !has_padding(assignment, space);
}

bool overwrites_target(const Assignment& assignment, const Nodes& nodes) {
  return assignment.reset || (assignment.accumulator == Accumulator::set && covers_target(assignment, nodes));
}

bool writes_each_point(const Assignment& assignment) {
  return is_injective(assignment.target, assignment.space) && !has_padding(assignment, assignment.space);
}

bool writes_apart(const Assignment& a, const Assignment& b) {
  if (a.target.subscripts.size() != b.target.subscripts.size()) return false;
  bool is_apart = false;
  for (size_t axis = 0; axis < a.target.subscripts.size(); ++axis) {
    const Subscript& first = a.target.subscripts[axis];
    const Subscript& second = b.target.subscripts[axis];
    if (first.extent != second.extent || first.stride != second.stride) return false;
    if (has_lookups(first) || has_lookups(second)) continue;
    const Interval one = range(first.index, a.space);
    const Interval other = range(second.index, b.space);
    is_apart |= one.high < other.low || other.high < one.low;
  }
  return is_apart;
}

Assignment fill(const Nodes& nodes, NodeId node, double number, Where where) {
  const Extents& dims = nodes[node].dims;
  return {.space = dims, .target = whole(node, dims), .value = constant(number), .where = where};
}

Assignment reset_as_fill(const Assignment& assignment, const Nodes& nodes) {
  const double neutral = accumulator_info(assignment.accumulator).neutral;
  return fill(nodes, assignment.target.node, neutral, assignment.where);
}

Assignment copy(const Nodes& nodes, NodeId to, NodeId from, Where where) {
  const Extents& dims = nodes[to].dims;
  return {.space = dims, .target = whole(to, dims), .value = load(whole(from, dims)), .where = where};
}

Access add_dense_temporary(Nodes& nodes, NodeId from, std::string role, const Extents& space,
                           const std::vector<size_t>& iterators) {
  const Extents dims = extents_of(iterators, space);
  std::vector<Index> indices;
  for (const size_t i : iterators) indices.push_back(Index::iterator(i));
  return access(add_temporary(nodes, from, std::move(role), dims), dims, std::move(indices));
}

std::vector<size_t> iterators_of(const Assignment& assignment) {
  std::vector<size_t> iterators(assignment.space.size());
  std::iota(iterators.begin(), iterators.end(), 0);
  return iterators;
}

Extents extents_of(const std::vector<size_t>& iterators, const Extents& space) {
  Extents extents;
  extents.reserve(iterators.size());
  for (const size_t i : iterators) extents.push_back(space[i]);
  return extents;
}

void reorder_iterators(Assignment& assignment, const std::vector<size_t>& order) {
  map(assignment, [&](Index& index) {
    Scales scales;
    for (size_t i = 0; i < order.size(); ++i) {
      if (index.scale(order[i]) == 0) continue;
      scales.resize(i + 1);
      scales[i] = index.scale(order[i]);
    }
    index.scales = std::move(scales);
  });
  assignment.space = extents_of(order, assignment.space);
}

void split_iterator(Assignment& assignment, size_t iterator, int64_t inner_extent) {
  const auto position = static_cast<ptrdiff_t>(iterator);
  map(assignment, [=](Index& index) {
    if (iterator >= index.scales.size()) return;
    const int64_t outer_scale = index.scales[iterator] * inner_extent;
    index.scales.insert(index.scales.begin() + position, outer_scale);
  });
  assignment.space[iterator] /= inner_extent;
  assignment.space.insert(assignment.space.begin() + position + 1, inner_extent);
}

void flatten_accesses(Assignment& assignment, const Nodes& nodes) {
  map(assignment, [&](Access& access) {
    const auto merges = [&](const Subscript& subscript) { return !is_checked(subscript, assignment.space); };
    Subscript flat{.extent = nodes[access.node].elements()};
    for (const Subscript& subscript : access.subscripts) {
      if (merges(subscript)) flat.index.add(subscript.index, subscript.stride);
    }
    std::erase_if(access.subscripts, merges);
    access.subscripts.insert(access.subscripts.begin(), std::move(flat));
  });
}

void coalesce_iterators(Assignment& assignment) {
  const Extents& old = assignment.space;
  std::vector<size_t> kept;  // Of each merged group, the innermost, whose scale the group takes.
  Extents space;
  kept.reserve(old.size());
  space.reserve(old.size());
  for (size_t i = 0; i < old.size(); ++i) {
    if (old[i] == 1) continue;
    const auto tells_them_apart = [&](const Index& index) {
      return index.scale(kept.back()) != index.scale(i) * old[i];
    };
    if (!space.empty() && !any_part(assignment, tells_them_apart)) {
      kept.back() = i;
      space.back() *= old[i];
    } else {
      kept.push_back(i);
      space.push_back(old[i]);
    }
  }
  reorder_iterators(assignment, kept);
  assignment.space = std::move(space);
}

}  // namespace graft::ir
