// Gives each temporary its place in the arena. Those that are never wanted at the same time share memory.
//
//   a = f(x); b = g(a); c = h(b); y = k(c)      =>      a and c at one offset, b at another
//
// It starts at the fullest step, whose values lie side by side, and works from there towards both ends. From
// the first step on, short-lived values would leave gaps between those that wait for backprop.

#include "framework/schedule/plan_memory.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <set>
#include <span>

#include "framework/ir/liveness.h"
#include "framework/ir/visit.h"
#include "framework/schedule/allocator.h"

namespace graft::scheduler {
namespace {

using namespace ir;

using NodeFilter = std::function<bool(NodeId)>;

// A node lives from the first step that names it to the last. A whole loop is one step, since a value may
// pass from one iteration to the next. The statements under a condition are steps of their own.
struct Timeline {
  Lifetimes lifetimes;
  size_t steps = 0;

  void add(const Code& code, const NodeFilter& is_own) {
    const auto note = [&](const NodeId& node) {
      if (is_own(node)) lifetimes.note(node, steps);
    };
    for (const Statement& statement : code) {
      if (const auto* when = statement.as<When>()) {
        note(when->condition);
        ++steps;
        add(when->body, is_own);
      } else if (statement.as<Function>() == nullptr) {
        iter(statement, note);
        ++steps;
      }
    }
  }
};

// The first step at which most bytes are alive.
size_t fullest_step(const Timeline& timeline, const Nodes& nodes) {
  size_t fullest = 0;
  int64_t bytes = 0;
  int64_t most = 0;
  for (size_t step = 0; step < timeline.steps; ++step) {
    for (const NodeId node : timeline.lifetimes.starting_at(step)) bytes += nodes[node].bytes();
    if (bytes > most) fullest = step;
    most = std::max(most, bytes);
    for (const NodeId node : timeline.lifetimes.ending_at(step)) bytes -= nodes[node].bytes();
  }
  return fullest;
}

// Gives each of the code's own nodes its offset, and returns the bytes that they take together.
int64_t lay_out(const Code& code, const NodeFilter& is_own, const Nodes& nodes, Reuse reuse,
                PerNode<int64_t>& offsets) {
  Timeline timeline;
  timeline.add(code, is_own);
  if (timeline.steps == 0) return 0;
  const Lifetimes& lives = timeline.lifetimes;
  const size_t fullest = reuse == Reuse::never ? timeline.steps - 1 : fullest_step(timeline, nodes);

  Allocator later;
  for (size_t step = 0; step <= fullest; ++step) {
    for (const NodeId node : lives.starting_at(step)) {
      if (reuse == Reuse::never || lives.of(node).last >= fullest)
        offsets[node] = later.take(nodes[node].bytes());
    }
  }
  if (reuse == Reuse::never) return later.end();

  const auto move_on = [&](Allocator& allocator, std::span<const NodeId> left, std::span<const NodeId> met) {
    for (const NodeId node : left) allocator.give_back(offsets[node], nodes[node].bytes());
    for (const NodeId node : met) offsets[node] = allocator.take(nodes[node].bytes());
  };
  Allocator earlier = later;
  for (size_t step = fullest; step > 0; --step)
    move_on(earlier, lives.starting_at(step), lives.ending_at(step - 1));
  for (size_t step = fullest; step + 1 < timeline.steps; ++step)
    move_on(later, lives.ending_at(step), lives.starting_at(step + 1));
  return std::max(earlier.end(), later.end());
}

}  // namespace

runtime::MemoryPlan plan_memory(const Program& program, Reuse reuse) {
  const Nodes& nodes = program.nodes;
  runtime::MemoryPlan plan{.offsets = PerNode<int64_t>(nodes.size(), runtime::MemoryPlan::nowhere)};
  const auto dies_with_run = [&](NodeId node) { return nodes[node].storage == Storage::temporary; };
  plan.bytes = lay_out(program.code, dies_with_run, nodes, reuse, plan.offsets);
  iter(program.code, [&](const Function& function) {
    if (function.is_kernel) return;  // Its locals lie in the threads' workspaces.
    const std::set<NodeId> locals(function.locals.begin(), function.locals.end());
    const auto is_local = [&](NodeId node) { return locals.contains(node); };
    const int64_t frame_bytes = lay_out(function.body, is_local, nodes, reuse, plan.offsets);
    plan.frames[function.name] = {.offset = plan.bytes, .bytes_each = frame_bytes};
    plan.bytes += frame_bytes * function.max_depth;
  });
  return plan;
}

}  // namespace graft::scheduler
