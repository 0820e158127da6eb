#include "framework/schedule/schedule_program.h"

#include <optional>
#include <utility>

#include "framework/ir/attention.h"
#include "framework/schedule/plan_memory.h"
#include "framework/schedule/schedule_attention.h"
#include "framework/schedule/schedule_kernel.h"
#include "framework/schedule/twin_kernels.h"

namespace graft::scheduler {

runtime::ProgramSchedule schedule_program(const ir::Program& program, const Options& options) {
  // A run that is watched must not see one node's leftovers in the part of another that is not written yet.
  const Reuse reuse = options.is_literal ? Reuse::never : Reuse::when_dead;
  runtime::ProgramSchedule schedule{.memory = plan_memory(program, reuse)};
  TwinFinder twins(program.nodes);
  for (const ir::Statement& statement : program.code) {
    const auto* function = statement.as<ir::Function>();
    if (function == nullptr || !function->is_kernel) continue;
    if (std::optional<runtime::Twin> twin = options.finds_twins ? twins.find(*function) : std::nullopt) {
      schedule.twins[function->name] = std::move(*twin);
      continue;
    }
    const auto scheduler = ir::is_attention(function->body.front()) ? schedule_attention : schedule_kernel;
    schedule.kernels[function->name] = scheduler(*function, program.nodes, options.machine);
  }
  return schedule;
}

}  // namespace graft::scheduler
