// Gives f32 or i32 copies of narrow nodes to the statements that cannot work on narrow memory. Vector code
// and matmuls widen as they read, so these are few: sums, indices, convolutions and attention's products.
//
//   total[i] += x[i, j]           =>      total' = total;  total'[i] += x[i, j];  total = total'
//   y[i] = table[bytes[i]]        =>      bytes' = bytes;  y[i] = table[bytes'[i]]
//   y =+ image * filter           =>      filter' = filter;  y =+ image * filter'
//
// So a sum is rounded once, as in the interpreter, and no later pass meets one with a narrow target.
//
// Needs: flat code. `widen_library_operands` needs convolutions and attention recognised, but not matmuls.

#include <algorithm>
#include <map>
#include <utility>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/attention.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

bool has_narrow_nodes(const Nodes& nodes) {
  return std::ranges::any_of(nodes.ids(), [&](NodeId node) { return is_narrow(nodes[node].type); });
}

// It bears the narrow node's name, which errors give.
NodeId add_wide_twin(NodeId narrow, Nodes& nodes) {
  const NodeId wide = add_temporary(nodes, narrow, "", nodes[narrow].dims);
  nodes[wide].type = arithmetic_type(nodes[narrow].type);
  return wide;
}

// The copies for one statement, each made once. Their code is appended to `out`.
class WideCopies {
 public:
  WideCopies(Nodes& nodes, Code& out) : nodes_(nodes), out_(out) {}

  void read_wide(Access& access, Where where) {
    if (!is_narrow(nodes_[access.node].type)) return;
    const auto [entry, is_new] = twins_.try_emplace(access.node);
    if (is_new) {
      entry->second = add_wide_twin(access.node, nodes_);
      out_.emplace_back(copy(nodes_, entry->second, access.node, where));
    }
    access.node = entry->second;
  }

 private:
  Nodes& nodes_;
  Code& out_;
  std::map<NodeId, NodeId> twins_;
};

// Floats that each take in one value are loaded, changed and stored like any others.
bool needs_wide_target(const Assignment& assignment, const Nodes& nodes) {
  const ElementType type = nodes[assignment.target.node].type;
  if (!is_narrow(type) || assignment.accumulator == Accumulator::set) return false;
  return holds_integers(type) || !is_injective(assignment.target, assignment.space);
}

void append_with_wide_target(Assignment sum, Nodes& nodes, Code& out) {
  const NodeId narrow = sum.target.node;
  const NodeId wide = add_wide_twin(narrow, nodes);
  const Where where = sum.where;
  if (!sum.reset) out.emplace_back(copy(nodes, wide, narrow, where));
  sum.target.node = wide;
  out.emplace_back(std::move(sum));
  out.emplace_back(copy(nodes, narrow, wide, where));
}

// Attention's other statements become vector code.
bool reads_only_f32(const Assignment& assignment) {
  if (assignment.engine != Engine::attention) return assignment.engine != Engine::vector;
  return assignment.space[AttentionIterators(assignment.space).width] > 1;
}

}  // namespace

void widen_sums_and_indices(Program& program) {
  Nodes& nodes = program.nodes;
  if (!has_narrow_nodes(nodes)) return;
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    WideCopies copies(nodes, out);
    map(assignment, [&](Index& index) {
      for (Lookup& lookup : index.lookups) copies.read_wide(lookup.source, assignment.where);
    });
    if (needs_wide_target(assignment, nodes))
      return append_with_wide_target(std::move(assignment), nodes, out);
    out.emplace_back(std::move(assignment));
  });
}

void widen_library_operands(Program& program) {
  if (!has_narrow_nodes(program.nodes)) return;
  const auto widen_in = [&](Code& sequence) {
    for (Statement& statement : std::exchange(sequence, {})) {
      WideCopies copies(program.nodes, sequence);
      const auto widen_operands = [&](Assignment& assignment) {
        if (!reads_only_f32(assignment)) return;
        for (Expr* load : loads_in(assignment.value)) copies.read_wide(load->access, assignment.where);
      };
      if (statement.as<Assignment>() != nullptr || statement.as<Section>() != nullptr)
        map(statement, widen_operands);
      sequence.push_back(std::move(statement));
    }
  };
  // Not in a section's own body, since its copies must come before it.
  map(program.code, Match{[&](Loop& loop) { widen_in(loop.body); }, [&](When& when) { widen_in(when.body); },
                          [&](Function& function) { widen_in(function.body); }});
  widen_in(program.code);
}

}  // namespace graft::compile
