#include "framework/ir/liveness.h"

#include <algorithm>

#include "framework/ir/assignment.h"

namespace graft::ir {

void LiveNodes::step_back_over(const Statement& statement, const Nodes& nodes) {
  const auto* assignment = statement.as<Assignment>();
  if (assignment == nullptr) {
    iter(statement, [&](const NodeId& node) { add(node); });
    return;
  }
  const NodeId target = assignment->target.node;
  if (contains(target) && overwrites_target(*assignment, nodes)) {
    live_.erase(target);
    overwritten_.push_back(target);
  }
  for_each_read(*assignment, [&](const Access& read) { add(read.node); });
}

void LiveNodes::end_branch(size_t mark) {
  for (size_t i = mark; i < overwritten_.size(); ++i) add(overwritten_[i]);
  overwritten_.resize(mark);
}

std::unordered_set<NodeId> nodes_that_calls_reach(const Code& code) {
  std::unordered_set<NodeId> reached;
  iter(code, [&](const Function& function) {
    std::unordered_set<NodeId> locals;
    iter(function, [&](const Function& each) { locals.insert(each.locals.begin(), each.locals.end()); });
    iter(function.body, [&](const NodeId& node) {
      if (!locals.contains(node)) reached.insert(node);
    });
  });
  return reached;
}

void Lifetimes::note(NodeId node, size_t step) {
  const auto [entry, is_new] = lifetimes_.try_emplace(node, Lifetime{.first = step, .last = step});
  Lifetime& lifetime = entry->second;
  if (!is_new && lifetime.last == step) return;
  lifetime.last = step;
  if (steps_.size() <= step) steps_.resize(step + 1);
  if (is_new) steps_[step].starting.push_back(node);
  steps_[step].used.push_back(node);
}

std::span<const NodeId> Lifetimes::starting_at(size_t step) const {
  if (step >= steps_.size()) return {};
  return steps_[step].starting;
}

std::vector<NodeId> Lifetimes::ending_at(size_t step) const {
  if (step >= steps_.size()) return {};
  std::vector<NodeId> ending = steps_[step].used;
  std::erase_if(ending, [&](NodeId node) { return of(node).last != step; });
  std::ranges::sort(ending);
  return ending;
}

}  // namespace graft::ir
