#pragma once

#include <string>
#include <utility>
#include <vector>

#include "framework/ir/visit.h"

/// Questions about one assignment, and rewrites of its iteration space that keep its meaning.
namespace graft::ir {

/// Calls `f` on each access that is read, those inside indices too. The target itself is not among them.
template <class F>
void for_each_read(const Assignment& assignment, F&& f) {
  const auto on_access = [&](const Access& access) { f(access); };
  iter(assignment.value, on_access);
  for (const Subscript& subscript : assignment.target.subscripts) iter(subscript, on_access);
}

bool reads(const Assignment& assignment, NodeId node);

/// Whether some index inside the part skips iterations.
template <class Part>
bool has_padding(const Part& part, const Extents& space) {
  return any_part(part, [&](const Subscript& subscript) { return is_padded(subscript, space); });
}

/// Whether some index inside the part reads a number from a node.
template <class Part>
bool has_lookups(const Part& part) {
  return any_part(part, [](const Index& index) { return !index.lookups.empty(); });
}

/// The expression's loads from left to right, without those inside indices.
std::vector<Expr*> loads_in(Expr& expr);

/// Whether the assignment reaches every element of its target's node.
bool covers_target(const Assignment& assignment, const Nodes& nodes);

/// Whether nothing that the target's node held before survives the assignment.
bool overwrites_target(const Assignment& assignment, const Nodes& nodes);

/// Whether each point of the space writes an element of its own.
bool writes_each_point(const Assignment& assignment);

/// Whether two assignments to one node are sure to write different elements.
bool writes_apart(const Assignment& a, const Assignment& b);

/// Sets the whole node to a number.
Assignment fill(const Nodes& nodes, NodeId node, double number, Where where);

/// What the assignment's reset does, as a statement of its own.
Assignment reset_as_fill(const Assignment& assignment, const Nodes& nodes);

/// Sets the whole node to another that has as many elements.
Assignment copy(const Nodes& nodes, NodeId to, NodeId from, Where where);

/// Adds a row-major temporary with one axis for each of these iterators of the space. Gives its element at
/// each point.
Access add_dense_temporary(Nodes& nodes, NodeId from, std::string role, const Extents& space,
                           const std::vector<size_t>& iterators);

/// Replaces iterator i with `replacements[i]` in every index of the part.
template <class Part>
void substitute(Part& part, const std::vector<Index>& replacements) {
  map(part, [&](Index& index) {
    const Scales scales = std::exchange(index.scales, {});
    for (size_t i = 0; i < scales.size(); ++i) {
      if (scales[i] != 0) index.add(replacements[i], scales[i]);
    }
  });
}

/// 0, 1, 2, ...: an order to change and hand to `reorder_iterators`.
std::vector<size_t> iterators_of(const Assignment& assignment);

/// The iterators i for which `holds(i)`, in order.
template <class F>
std::vector<size_t> iterators_where(const Assignment& assignment, const F& holds) {
  std::vector<size_t> found;
  for (size_t i = 0; i < assignment.space.size(); ++i) {
    if (holds(i)) found.push_back(i);
  }
  return found;
}

/// The extents of these iterators.
Extents extents_of(const std::vector<size_t>& iterators, const Extents& space);

/// Makes `order[i]` iterator i. Those left out are fixed at 0.
void reorder_iterators(Assignment& assignment, const std::vector<size_t>& order);

/// Cuts an iterator in two. The inner one, of the given extent, comes right after it: with an extent of 3,
/// `x[i]` for i < 6 becomes `x[3 * i + j]` for i < 2, j < 3.
void split_iterator(Assignment& assignment, size_t iterator, int64_t inner_extent);

/// Merges each access's subscripts into one flat one, but for those that pad or look up: `x[i, j]` with rows
/// of 3 becomes `x[3 * i + j]`.
void flatten_accesses(Assignment& assignment, const Nodes& nodes);

/// Merges neighbouring iterators that every index treats as one, and drops those of extent 1. It undoes
/// `split_iterator`.
void coalesce_iterators(Assignment& assignment);

}  // namespace graft::ir
