#include "framework/schedule/machine.h"

#include "framework/cpu/executable_memory.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/runtime/threads.h"

namespace graft::scheduler {

Machine this_machine(int threads, int replicas) {
  // Replicas' weights stay equal only if all cut their sums alike, whatever caches their hosts have.
  const cpu::Caches caches = replicas == 1 ? cpu::caches() : cpu::Caches{};
  return {.threads = threads,
          .library_threads = runtime::guaranteed_threads(threads),
          .caches = caches,
          .vector_lanes = static_cast<int>(cpu::tile_ops().lanes),
          .runs_generated_code = cpu::may_run_generated_code(),
          .multiplies = cpu::narrow_instructions()};
}

}  // namespace graft::scheduler
