#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

bool reads_what_it_changes(const Assignment& assignment) {
  const bool is_in_place = !assignment.reset && is_injective(assignment.target, assignment.space);
  bool found = false;
  for_each_read(assignment, [&](const Access& read) {
    found |= read.node == assignment.target.node && !(is_in_place && read == assignment.target);
  });
  return found;
}

void separate(Assignment assignment, Nodes& nodes, Code& out) {
  const NodeId node = assignment.target.node;
  const Assignment indices_alone{.target = assignment.target};
  // Whichever is smaller goes to a temporary: the right side's values, or the node.
  if (product(assignment.space) <= nodes[node].elements() && !has_padding(assignment, assignment.space) &&
      !reads(indices_alone, node)) {
    const Access values = whole(add_temporary(nodes, node, ".next", assignment.space), assignment.space);
    if (assignment.accumulator != Accumulator::set && !gives_integer(assignment.value, nodes))
      nodes[values.node].type = ElementType::f32;
    out.emplace_back(Assignment{.space = assignment.space,
                                .target = values,
                                .value = std::move(assignment.value),
                                .where = assignment.where});
    assignment.value = load(values);
  } else {
    const NodeId before = add_temporary(nodes, node, ".before", nodes[node].dims);
    out.emplace_back(copy(nodes, before, node, assignment.where));
    map(assignment, [=](NodeId& each) { each = each == node ? before : each; });
    assignment.target.node = node;
  }
  out.emplace_back(std::move(assignment));
}

}  // namespace

void separate_reads(Program& program) {
  Nodes& nodes = program.nodes;
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    const NodeId node = assignment.target.node;
    if (product(assignment.space) == 0) {
      if (assignment.reset && nodes[node].elements() > 0) {
        out.emplace_back(
            fill(nodes, node, accumulator_info(assignment.accumulator).neutral, assignment.where));
      }
    } else if (reads_what_it_changes(assignment)) {
      separate(std::move(assignment), nodes, out);
    } else {
      out.emplace_back(std::move(assignment));
    }
  });
}

}  // namespace graft::compile
