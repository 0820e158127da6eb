#include "framework/schedule/plan_memory.h"

#include <algorithm>

#include "framework/ir/visit.h"
#include "framework/runtime/allocator.h"

namespace graft::scheduler {
namespace {

using namespace ir;
using runtime::MemoryPlan;

// A node lives from the first statement that names it to the last. A whole loop counts as one statement.
void list_steps(const Code& code, std::vector<const Statement*>& steps) {
  for (const Statement& statement : code) {
    if (statement.as<Function>() != nullptr) continue;
    const auto* when = statement.as<When>();
    steps.push_back(&statement);
    if (when != nullptr) list_steps(when->body, steps);
  }
}

int64_t lay_out(const Code& code, const Nodes& nodes, const std::function<bool(NodeId)>& is_own,
                PerNode<int64_t>& offsets) {
  std::vector<const Statement*> steps;
  list_steps(code, steps);
  const auto for_each_own = [&](const Statement& step, const std::function<void(NodeId)>& f) {
    const auto visit = [&](const NodeId& node) {
      if (is_own(node)) f(node);
    };
    if (const auto* when = step.as<When>()) return visit(when->condition);
    iter(step, visit);
  };
  std::unordered_map<NodeId, size_t> last_steps;
  for (size_t i = 0; i < steps.size(); ++i)
    for_each_own(*steps[i], [&](NodeId node) { last_steps[node] = i; });

  runtime::Allocator allocator;

  for (size_t i = 0; i < steps.size(); ++i) {
    std::set<NodeId> dying;
    for_each_own(*steps[i], [&](NodeId node) {
      if (offsets[node] == MemoryPlan::nowhere) offsets[node] = allocator.take(nodes[node].bytes());
      if (last_steps[node] == i && nodes[node].storage != Storage::output) dying.insert(node);
    });
    for (const NodeId node : dying) allocator.give_back(offsets[node], nodes[node].bytes());
  }
  return allocator.end();
}

}  // namespace

MemoryPlan plan_memory(const Program& program) {
  const Nodes& nodes = program.nodes;
  MemoryPlan plan{.offsets = PerNode<int64_t>(nodes.size(), MemoryPlan::nowhere)};
  const auto is_temporary = [&](NodeId node) {
    return nodes[node].storage == Storage::temporary || nodes[node].storage == Storage::output;
  };
  plan.bytes = lay_out(program.code, nodes, is_temporary, plan.offsets);
  iter(program.code, [&](const Function& function) {
    if (function.is_kernel) return;
    const std::set<NodeId> locals(function.locals.begin(), function.locals.end());
    const int64_t frame =
        lay_out(function.body, nodes, [&](NodeId node) { return locals.contains(node); }, plan.offsets);
    plan.frames[function.name] = {plan.bytes, frame};
    plan.bytes += frame * function.max_depth;
  });
  return plan;
}

}  // namespace graft::scheduler
