#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "framework/compile/passes.h"
#include "framework/compile/recognise_matmuls.h"
#include "framework/ir/assignment.h"

namespace graft::compile {
namespace {

using namespace ir;

// How often each node is named.
using Mentions = std::map<NodeId, int>;

template <class Part>
Mentions mentions_in(const Part& part) {
  return ir::reduce(part, Mentions{}, [](Mentions mentions, const NodeId& node) {
    ++mentions[node];
    return mentions;
  });
}

// The assignment of all iterations at once: the counter becomes its first iterator.
std::optional<Assignment> over_all_iterations(Assignment assignment, const Loop& loop) {
  assignment.space.insert(assignment.space.begin(), loop.count);
  map(assignment, [&](Index& index) {
    index.scales.insert(index.scales.begin(), 0);
    std::erase_if(index.lookups, [&](const Lookup& lookup) {
      index.scales[0] += lookup.source.node == loop.counter ? lookup.scale : 0;
      return lookup.source.node == loop.counter;
    });
  });
  // An index that is out of range must stay an error, and not become padding.
  if (reads(assignment, loop.counter) || has_padding(assignment, assignment.space)) return std::nullopt;
  return assignment;
}

class Sinker {
 public:
  Sinker(Loop& loop, Nodes& nodes, const Mentions& everywhere)
      : loop_(loop), nodes_(nodes), everywhere_(everywhere), inside_(mentions_in(loop.body)) {
    for (size_t i = 0; i < loop.body.size(); ++i) writes_[at(i).target.node].push_back(i);
  }

  Code sink() {
    std::vector<bool> is_sunk(loop_.body.size());
    for (size_t i = 0; i < is_sunk.size(); ++i) {
      if (!is_direct_matmul(at(i), nodes_) || depends_on_counter(at(i).target) || !can_sink(i, true))
        continue;
      for_each_read(at(i), [&](const Access& read) {
        if (writes_.contains(read.node)) stacks_.try_emplace(read.node, NodeId::none);
      });
      is_sunk[i] = true;
    }
    // What is stacked anyway lets other sums follow for free.
    for (size_t i = 0; i < is_sunk.size() && !stacks_.empty(); ++i)
      is_sunk[i] = is_sunk[i] || can_sink(i, false);

    stack_values();
    Code kept;
    Code sunk;
    for (size_t i = 0; i < is_sunk.size(); ++i) {
      is_sunk[i] ? sunk.emplace_back(*over_all_iterations(at(i), loop_))
                 : kept.emplace_back(std::move(at(i)));
    }
    loop_.body = std::move(kept);
    return sunk;
  }

 private:
  Assignment& at(size_t i) { return std::get<Assignment>(loop_.body[i]); }
  bool depends_on_counter(const Access& access) const { return mentions_in(access).contains(loop_.counter); }

  bool can_sink(size_t i, bool may_stack_more) {
    const Assignment& assignment = at(i);
    const NodeId target = assignment.target.node;
    bool can = assignment.accumulator == Accumulator::add && !assignment.reset && inside_.at(target) == 1 &&
               nodes_[target].storage != Storage::argument && over_all_iterations(assignment, loop_);
    for_each_read(assignment, [&](const Access& read) {
      const auto writes = writes_.find(read.node);
      if (writes == writes_.end()) return;
      can = can && writes->second.back() < i &&
            (stacks_.contains(read.node) || (may_stack_more && can_stack(read.node)));
    });
    return can;
  }

  // Each iteration makes the whole value anew, and only the loop knows of it.
  bool can_stack(NodeId node) {
    if (nodes_[node].storage != Storage::temporary || inside_.at(node) != everywhere_.at(node)) return false;
    int64_t written = 0;
    std::vector<const Assignment*> parts;
    for (size_t i = 0; i < loop_.body.size(); ++i) {
      const bool is_whole = written == nodes_[node].elements();
      if (!is_whole && reads(at(i), node)) return false;
      if (at(i).target.node != node) continue;
      if (at(i).reset) return false;
      if (is_whole) continue;
      const auto is_apart = [&](const Assignment* part) { return writes_apart(*part, at(i)); };
      if (at(i).accumulator != Accumulator::set || !writes_each_point(at(i)) ||
          !std::ranges::all_of(parts, is_apart))
        return false;
      parts.push_back(&at(i));
      written += product(at(i).space);
    }
    return written == nodes_[node].elements();
  }

  void stack_values() {
    for (auto& [node, stack] : stacks_) {
      Extents dims = nodes_[node].dims;
      dims.insert(dims.begin(), loop_.count);
      stack = add_temporary(nodes_, node, ".stacked", dims);
    }
    map(loop_.body, [&](Access& access) {
      const auto stack = stacks_.find(access.node);
      if (stack == stacks_.end()) return;
      const Index iteration{.lookups = {{1, {loop_.counter}}}};
      access.subscripts.insert(access.subscripts.begin(),
                               {iteration, loop_.count, nodes_[access.node].elements()});
      access.node = stack->second;
    });
  }

  Loop& loop_;
  Nodes& nodes_;
  const Mentions& everywhere_;
  Mentions inside_;
  std::map<NodeId, std::vector<size_t>> writes_;
  std::map<NodeId, NodeId> stacks_;
};

}  // namespace

void sink_from_loops(Program& program) {
  std::optional<Mentions> everywhere;
  for (size_t i = 0; i < program.code.size(); ++i) {
    auto* loop = program.code[i].as<Loop>();
    if (loop == nullptr || loop->count < 2 ||
        !std::ranges::all_of(
            loop->body, [](const Statement& each) { return each.as<Assignment>() != nullptr; }))
      continue;
    if (!everywhere) everywhere = mentions_in(program.code);
    Code sunk = Sinker(*loop, program.nodes, *everywhere).sink();
    program.code.insert(program.code.begin() + static_cast<ptrdiff_t>(i) + 1,
                        std::make_move_iterator(sunk.begin()), std::make_move_iterator(sunk.end()));
  }
}

}  // namespace graft::compile
