// Decides where a section keeps the values that never leave it.
//
//   stage 1:  a = x + 1; b = exp(a)       =>      a stays in registers
//   stage 2:  y =+ b * w                          b gets room for one slice, which later stages may use again

#include "framework/schedule/place_locals.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "framework/ir/liveness.h"
#include "framework/ir/visit.h"
#include "framework/schedule/allocator.h"
#include "framework/schedule/form_nests.h"

namespace graft::scheduler {
namespace {

// Each stage is a step.
ir::Lifetimes lifetimes_in(const runtime::SectionSchedule& section, const std::set<ir::NodeId>& locals) {
  ir::Lifetimes lifetimes;
  for (size_t stage = 0; stage < section.stages.size(); ++stage) {
    for (const ir::Assignment& assignment : section.stages[stage].nest) {
      ir::iter(assignment, [&](const ir::NodeId& node) {
        if (locals.contains(node)) lifetimes.note(node, stage);
      });
    }
  }
  return lifetimes;
}

std::set<ir::NodeId> targets_in_memory(const runtime::Nest& nest, const ir::Nodes& nodes) {
  std::set<ir::NodeId> targets;
  for (const ir::Assignment& assignment : nest) {
    if (!writes_to_registers(assignment, nodes)) targets.insert(assignment.target.node);
  }
  return targets;
}

}  // namespace

// Locals whose lives do not overlap share their memory, which is then already in cache.
void place_locals(runtime::SectionSchedule& section, const std::set<ir::NodeId>& locals,
                  const ir::Nodes& nodes) {
  const auto slice_bytes = [&](ir::NodeId node) {
    const int64_t row_bytes = nodes[node].bytes() / section.rows;
    return row_bytes * section.slice_rows;
  };
  const ir::Lifetimes lifetimes = lifetimes_in(section, locals);
  Allocator allocator;
  for (size_t step = 0; step < section.stages.size(); ++step) {
    runtime::StageSchedule& stage = section.stages[step];
    const std::set<ir::NodeId> in_memory = targets_in_memory(stage.nest, nodes);
    std::vector<ir::NodeId> starting(lifetimes.starting_at(step).begin(), lifetimes.starting_at(step).end());
    std::ranges::sort(starting);
    for (const ir::NodeId node : starting) {
      if (lifetimes.of(node).last == step && !in_memory.contains(node)) {
        stage.unstored.insert(node);
      } else {
        section.locals[node] = allocator.take(slice_bytes(node));
      }
    }
    for (const ir::NodeId node : lifetimes.ending_at(step)) {
      if (!stage.unstored.contains(node)) allocator.give_back(section.locals.at(node), slice_bytes(node));
    }
  }
  section.local_bytes = allocator.end();
}

}  // namespace graft::scheduler
