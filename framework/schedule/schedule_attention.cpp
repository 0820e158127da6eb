#include "framework/schedule/schedule_attention.h"

#include <algorithm>
#include <utility>

#include "framework/ir/visit.h"
#include "framework/schedule/attention_cost.h"
#include "framework/schedule/describe_kernel.h"

namespace graft::scheduler {

runtime::KernelSchedule schedule_attention(const ir::Function& kernel, const ir::Nodes& nodes,
                                           const Machine& machine) {
  const ir::Code& statements = std::get<ir::Section>(kernel.body.front()).body;
  const cost::AttentionCost cost(statements);
  // The same parts as `share_attention` made copies for: no pass in between changes what they depend on.
  const int64_t tasks = cost.form().outer_points() * cost.parts(machine);
  runtime::StageSchedule stage{.unstored = {kernel.locals.begin(), kernel.locals.end()},
                               .slicing = {.parts = static_cast<size_t>(machine.threads),
                                           .tasks = tasks,
                                           .may_generate_code = machine.runs_generated_code}};
  ir::iter(statements, [&](const ir::Assignment& statement) { stage.nest.push_back(statement); });

  runtime::KernelSchedule schedule;
  schedule.sections.push_back({.tasks = tasks});
  schedule.sections.front().stages.push_back(std::move(stage));
  const int64_t threads = std::min<int64_t>(cost.threads(machine), tasks);
  for (int64_t thread = 0; thread < threads; ++thread) {
    const runtime::Share share{.first_slice = tasks * thread / threads,
                               .end_slice = tasks * (thread + 1) / threads};
    schedule.parts.push_back({share});
  }
  schedule.info = describe_kernel(kernel, schedule, nodes);
  schedule.info.stages.front().flops = cost.flops();
  return schedule;
}

}  // namespace graft::scheduler
