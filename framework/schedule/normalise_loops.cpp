// Orders each vector assignment's iterators as its memory lies, and merges those that every access treats as
// one. The first iterator is then its rows, along which threads cut it, and the last runs along vectors.
//
//   y[j, i, k] = x[j, i, k] * c[k]      =>      y[64 * n + k] = x[64 * n + k] * c[k]
//   for i < 8, j < 4, k < 64                    for n < 32, k < 64
//
// Needs: the points of an assignment can run in any order.

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/ir/rows.h"
#include "framework/ir/transform.h"
#include "framework/schedule/cost_model.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// The strides of the access that reaches the most elements. In a tie, those of the target.
Index widest_address(const Assignment& assignment) {
  const auto elements_reached = [&](const Index& strides) {
    int64_t elements = 1;
    for (size_t i = 0; i < assignment.space.size(); ++i) {
      if (strides.scale(i) != 0) elements *= assignment.space[i];
    }
    return elements;
  };
  Index widest = address(assignment.target);
  for_each_read(assignment, [&](const Access& read) {
    Index strides = address(read);
    if (elements_reached(strides) > elements_reached(widest)) widest = std::move(strides);
  });
  return widest;
}

// The iterators that move the widest access are sorted by their strides. The others keep their places.
void order_by_memory(Assignment& assignment) {
  const Index strides = widest_address(assignment);
  std::vector<size_t> order = iterators_of(assignment);
  std::vector<size_t> places = order;
  std::erase_if(places, [&](size_t i) { return strides.scale(i) == 0; });
  std::vector<size_t> sorted = places;
  std::ranges::stable_sort(sorted, std::greater{}, [&](size_t i) { return std::abs(strides.scale(i)); });
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  reorder_iterators(assignment, order);
}

Assignment with_iterator_first(Assignment assignment, size_t iterator) {
  std::vector<size_t> order = iterators_of(assignment);
  std::erase(order, iterator);
  order.insert(order.begin(), iterator);
  reorder_iterators(assignment, order);
  return assignment;
}

// If threads would collide on the first iterator, the next one on which they would not becomes the rows.
void choose_rows(Assignment& assignment, const Nodes& nodes, const Machine& machine) {
  const auto can_be_cut = [&](const Assignment& each) {
    return row_window(each.target, each.space) || cost::uses_partials(each, nodes, machine);
  };
  if (can_be_cut(assignment)) return;
  for (size_t i = 1; i < assignment.space.size(); ++i) {
    Assignment moved = with_iterator_first(assignment, i);
    if (!can_be_cut(moved)) continue;
    assignment = std::move(moved);
    return;
  }
}

// If the rows are too few for the threads, as a batch of 2 is, the iterator that suits them best takes over.
void choose_more_rows(Assignment& assignment, const Nodes& nodes, const Machine& machine) {
  if (!cost::has_too_few_rows(assignment, machine)) return;
  const auto load_of = [&](Assignment each) {
    each.reset = false;  // It can be separated.
    return cost::load_of(each, nodes, machine);
  };
  const Assignment given = assignment;
  const bool has_own_rows = row_window(given.target, given.space).has_value();
  for (size_t i = 1; i < given.space.size(); ++i) {
    Assignment moved = with_iterator_first(given, i);
    if (has_own_rows && !row_window(moved.target, moved.space)) continue;
    if (cost::is_cut_better(load_of(moved), load_of(assignment), machine)) assignment = std::move(moved);
  }
}

Assignment normalised(Assignment assignment, const Nodes& nodes, const Machine& machine) {
  flatten_accesses(assignment, nodes);
  order_by_memory(assignment);
  coalesce_iterators(assignment);
  if (assignment.space.empty()) assignment.space = {1};
  choose_rows(assignment, nodes, machine);
  choose_more_rows(assignment, nodes, machine);
  return assignment;
}

// If only its reset keeps an assignment from being cut, a fill before it takes the reset's place.
void separate_reset(Assignment& assignment, const Nodes& nodes, const Machine& machine, Code& out) {
  if (!assignment.reset || !row_window(assignment.target, assignment.space)) return;
  if (writes_own_rows(assignment, nodes)) return;
  out.emplace_back(normalised(reset_as_fill(assignment, nodes), nodes, machine));
  assignment.reset = false;
}

}  // namespace

void normalise_loops(Program& program, const Machine& machine) {
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    if (assignment.engine == Engine::vector) {
      assignment = normalised(std::move(assignment), program.nodes, machine);
      separate_reset(assignment, program.nodes, machine, out);
    }
    out.emplace_back(std::move(assignment));
  });
}

}  // namespace graft::scheduler
