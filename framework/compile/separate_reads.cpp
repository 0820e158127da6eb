// Makes the points of each statement independent, so that they can run in any order and on any thread. A
// statement reads all of its right side before it writes, so one that reads its own target needs a temporary.
//
//   x[i] = x[n - i]      =>      x.next[i] = x[n - i];  x[i] = x.next[i]
//
// `x[i] = 2 * x[i]` needs none. A statement over an empty space is dropped, but for its reset.
//
// Needs: nothing.

#include <utility>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

bool reads_what_it_changes(const Assignment& assignment) {
  const Access& target = assignment.target;
  bool found = false;
  for_each_read(assignment, [&](const Access& read) {
    if (read.node != target.node) return;
    const bool is_in_place = read == target && !assignment.reset && is_injective(target, assignment.space);
    found |= !is_in_place;
  });
  return found;
}

// Whether it can go through a temporary that holds the right side's values, and that is no larger than a copy
// of the target. Such a temporary would not tell which points were skipped.
bool is_better_computed_first(const Assignment& assignment, const Nodes& nodes) {
  const NodeId node = assignment.target.node;
  const bool indexes_itself = reads(Assignment{.target = assignment.target}, node);
  return product(assignment.space) <= nodes[node].elements() && !indexes_itself &&
         !has_padding(assignment, assignment.space);
}

void compute_values_first(Assignment assignment, Nodes& nodes, Code& out) {
  const NodeId next = add_temporary(nodes, assignment.target.node, ".next", assignment.space);
  // `count += 0.5` truncates the sum, and not the 0.5.
  const bool must_keep_fractions =
      assignment.accumulator != Accumulator::set && !gives_integer(assignment.value, nodes);
  nodes[next].type = must_keep_fractions ? ElementType::f32 : arithmetic_type(nodes[next].type);
  if (holds_integers(nodes[next].type) && gives_i64(assignment.value, nodes))
    nodes[next].type = ElementType::i64;

  const Access values = whole(next, assignment.space);
  out.emplace_back(Assignment{.space = assignment.space,
                              .target = values,
                              .value = std::move(assignment.value),
                              .where = assignment.where});
  assignment.value = load(values);
  out.emplace_back(std::move(assignment));
}

void copy_target_first(Assignment assignment, Nodes& nodes, Code& out) {
  const NodeId node = assignment.target.node;
  const NodeId before = add_temporary(nodes, node, ".before", nodes[node].dims);
  out.emplace_back(copy(nodes, before, node, assignment.where));
  map(assignment, [=](NodeId& each) {
    if (each == node) each = before;
  });
  assignment.target.node = node;
  out.emplace_back(std::move(assignment));
}

}  // namespace

void separate_reads(Program& program) {
  Nodes& nodes = program.nodes;
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    if (product(assignment.space) == 0) {
      const bool resets_something = assignment.reset && nodes[assignment.target.node].elements() > 0;
      if (resets_something) out.emplace_back(reset_as_fill(assignment, nodes));
    } else if (!reads_what_it_changes(assignment)) {
      out.emplace_back(std::move(assignment));
    } else if (is_better_computed_first(assignment, nodes)) {
      compute_values_first(std::move(assignment), nodes, out);
    } else {
      copy_target_first(std::move(assignment), nodes, out);
    }
  });
}

}  // namespace graft::compile
