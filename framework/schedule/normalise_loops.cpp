#include <algorithm>

#include "framework/ir/assignment.h"
#include "framework/ir/rows.h"
#include "framework/ir/transform.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// The access that reaches the most elements decides the order. In a tie, the target does.
void order_by_memory(Assignment& assignment) {
  const Extents& space = assignment.space;
  const auto reach = [&](const Access& access) {
    int64_t elements = 1;
    for (size_t i = 0; i < space.size(); ++i) elements *= address(access).scale(i) != 0 ? space[i] : 1;
    return elements;
  };
  const Access* widest = &assignment.target;
  for_each_read(assignment,
                [&](const Access& read) { widest = reach(read) > reach(*widest) ? &read : widest; });
  const Index strides = address(*widest);
  std::vector<size_t> order = iterators_of(assignment);
  std::vector<size_t> places = order;
  std::erase_if(places, [&](size_t i) { return strides.scale(i) == 0; });
  std::vector<size_t> sorted = places;
  std::ranges::stable_sort(sorted, std::greater{}, [&](size_t i) { return std::abs(strides.scale(i)); });
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  reorder_iterators(assignment, order);
}

bool can_be_sliced(const Assignment& assignment, const Nodes& nodes) {
  return row_window(assignment.target, assignment.space) || reduces_over_rows(assignment, nodes);
}

// If threads would collide on the first iterator, another one becomes the rows.
void choose_rows(Assignment& assignment, const Nodes& nodes) {
  for (size_t i = 1; i < assignment.space.size() && !can_be_sliced(assignment, nodes); ++i) {
    Assignment moved = assignment;
    std::vector<size_t> order = iterators_of(assignment);
    std::rotate(order.begin(), order.begin() + static_cast<ptrdiff_t>(i),
                order.begin() + static_cast<ptrdiff_t>(i) + 1);
    reorder_iterators(moved, order);
    if (can_be_sliced(moved, nodes)) assignment = std::move(moved);
  }
}

}  // namespace

void normalise_loops(Program& program) {
  const Nodes& nodes = program.nodes;
  const auto normalise = [&](Assignment assignment) {
    flatten_accesses(assignment, nodes);
    order_by_memory(assignment);
    coalesce_iterators(assignment);
    if (assignment.space.empty()) assignment.space = {1};
    choose_rows(assignment, nodes);
    return assignment;
  };
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    if (assignment.engine == Engine::vector) assignment = normalise(std::move(assignment));
    // A slice can reset only consecutive elements.
    const NodeId node = assignment.target.node;
    const auto window = row_window(assignment.target, assignment.space);
    if (assignment.engine == Engine::vector && assignment.reset && window && !is_whole(window, nodes[node])) {
      out.emplace_back(
          normalise(fill(nodes, node, accumulator_info(assignment.accumulator).neutral, assignment.where)));
      assignment.reset = false;
    }
    out.emplace_back(std::move(assignment));
  });
}

}  // namespace graft::scheduler
