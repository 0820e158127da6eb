// Takes a weight's gradient out of a loop over time, so that one long matmul replaces many thin ones. The
// loop keeps each round's factors, stacked along a new first axis.
//
//   for t:                                   for t:
//     g = ...                        =>        g.stacked[t] = ...
//     w.grad += g * x[t]                     w.grad += sum over t of g.stacked[t] * x[t]
//
// Other sums, such as the bias's gradient, follow if all that they read is stacked anyway.
//
// Needs: copies read through. It takes loops at the top level whose bodies hold only assignments. Nothing
// else in the loop may use w.grad, and nothing outside it g.

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "framework/compile/loops/plain_loops.h"
#include "framework/compile/passes.h"
#include "framework/compile/products/matmul_draft.h"
#include "framework/ir/assignment.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

// The assignment of all rounds at once: the counter becomes its first iterator.
std::optional<Assignment> over_all_rounds(Assignment assignment, const Loop& loop) {
  const auto is_counter = [&](const Lookup& lookup) { return lookup.source.node == loop.counter; };
  assignment.space.insert(assignment.space.begin(), loop.count);
  map(assignment, [&](Index& index) {
    int64_t counter_scale = 0;
    for (const Lookup& lookup : index.lookups) {
      if (is_counter(lookup)) counter_scale += lookup.scale;
    }
    std::erase_if(index.lookups, is_counter);
    index.scales.insert(index.scales.begin(), counter_scale);
  });
  if (reads(assignment, loop.counter)) return std::nullopt;
  // An index that is out of range must stay an error, and not become padding.
  if (has_padding(assignment, assignment.space)) return std::nullopt;
  return assignment;
}

class LoopSinker {
 public:
  LoopSinker(Loop& loop, Nodes& nodes, const Uses& everywhere)
      : loop_(loop), nodes_(nodes), everywhere_(everywhere), inside_(loop.body) {}

  // Takes the sums out of the loop, and gives the code that must follow it.
  Code sink() {
    const std::vector<bool> is_sunk = choose();
    stack_values();
    Code kept;
    Code sunk;
    for (size_t i = 0; i < is_sunk.size(); ++i) {
      if (is_sunk[i]) {
        sunk.emplace_back(over_all_rounds(at(i), loop_).value());
      } else {
        kept.push_back(std::move(loop_.body[i]));
      }
    }
    loop_.body = std::move(kept);
    return sunk;
  }

 private:
  const Assignment& at(size_t position) const { return std::get<Assignment>(loop_.body[position]); }

  // Says for each statement whether it leaves the loop, and fills `stacked_`.
  std::vector<bool> choose() {
    std::vector<bool> is_sunk(loop_.body.size());
    for (size_t i = 0; i < is_sunk.size(); ++i) {
      if (!is_direct_matmul(at(i), nodes_) || mentions(at(i).target, loop_.counter) || !can_wait(i)) continue;
      const std::vector<NodeId> needed = still_to_stack(at(i));
      if (!std::ranges::all_of(needed, [&](NodeId node) { return can_stack(node); })) continue;
      stacked_.insert(needed.begin(), needed.end());
      is_sunk[i] = true;
    }
    if (stacked_.empty()) return is_sunk;
    for (size_t i = 0; i < is_sunk.size(); ++i) {
      if (!is_sunk[i]) is_sunk[i] = can_wait(i) && still_to_stack(at(i)).empty();
    }
    return is_sunk;
  }

  // Whether the statement is a sum that could run after the loop, if each round's values were kept.
  bool can_wait(size_t position) const {
    const Assignment& sum = at(position);
    const NodeId target = sum.target.node;
    // A narrow sum is rounded in each round.
    if (sum.accumulator != Accumulator::add || sum.reset || is_narrow(nodes_[target].type)) return false;
    if (inside_.count(target) != 1 || nodes_[target].storage == Storage::argument) return false;
    bool reads_final_values = true;
    for_each_read(sum, [&](const Access& read) {
      const Use* write = inside_.last_write(read.node);
      if (write != nullptr && write->position >= position) reads_final_values = false;
    });
    return reads_final_values && over_all_rounds(sum, loop_).has_value();
  }

  std::vector<NodeId> still_to_stack(const Assignment& sum) const {
    std::vector<NodeId> changing;
    for_each_read(sum, [&](const Access& read) {
      if (inside_.is_written(read.node) && !stacked_.contains(read.node)) changing.push_back(read.node);
    });
    return changing;
  }

  // Whether only the loop knows of the node, and each round sets all of it, at once or in parts, before it
  // reads it. A reset is ruled out, since it would clear the whole stack.
  bool can_stack(NodeId node) const {
    if (nodes_[node].storage != Storage::temporary) return false;
    if (inside_.count(node) != everywhere_.count(node)) return false;
    int64_t unwritten = nodes_[node].elements();
    std::vector<const Assignment*> parts;
    for (const Use& use : inside_.of(node)) {
      const Assignment& user = at(use.position);
      if (use.writes && user.reset) return false;
      if (unwritten == 0) continue;
      if (!use.writes || user.accumulator != Accumulator::set || !writes_each_point(user)) return false;
      const auto is_apart = [&](const Assignment* part) { return writes_apart(*part, user); };
      if (!std::ranges::all_of(parts, is_apart)) return false;
      parts.push_back(&user);
      unwritten -= product(user.space);
    }
    return unwritten == 0;
  }

  // g[i] becomes g.stacked[t, i].
  void stack_values() {
    std::map<NodeId, NodeId> stacks;
    for (const NodeId node : stacked_) {
      Extents dims = nodes_[node].dims;
      dims.insert(dims.begin(), loop_.count);
      stacks[node] = add_temporary(nodes_, node, ".stacked", dims);
    }
    map(loop_.body, [&](Access& access) {
      const auto stack = stacks.find(access.node);
      if (stack == stacks.end()) return;
      const Subscript round = round_subscript(loop_, nodes_[access.node].elements());
      access.subscripts.insert(access.subscripts.begin(), round);
      access.node = stack->second;
    });
  }

  Loop& loop_;
  Nodes& nodes_;
  const Uses& everywhere_;
  Uses inside_;
  std::set<NodeId> stacked_;
};

}  // namespace

void sink_from_loops(Program& program) {
  if (std::ranges::none_of(program.code, is_loop_of_assignments)) return;
  const Uses everywhere(program.code);
  Code out;
  for (Statement& statement : program.code) {
    Code sunk;
    if (is_loop_of_assignments(statement))
      sunk = LoopSinker(std::get<Loop>(statement), program.nodes, everywhere).sink();
    out.push_back(std::move(statement));
    std::ranges::move(sunk, std::back_inserter(out));
  }
  program.code = std::move(out);
}

}  // namespace graft::compile
