#include "framework/schedule/schedule_program.h"

#include "framework/schedule/plan_memory.h"
#include "framework/schedule/schedule_kernel.h"

namespace graft::scheduler {

runtime::ProgramSchedule schedule_program(const ir::Program& program, const Options& options) {
  // A run that is watched must not see one node's leftovers in the part of another that is not written yet.
  const Reuse reuse = options.is_literal ? Reuse::never : Reuse::when_dead;
  runtime::ProgramSchedule schedule{.memory = plan_memory(program, reuse)};
  for (const ir::Statement& statement : program.code) {
    const auto* function = statement.as<ir::Function>();
    if (function == nullptr || !function->is_kernel) continue;
    schedule.kernels[function->name] = schedule_kernel(*function, program.nodes, options.machine);
  }
  return schedule;
}

}  // namespace graft::scheduler
