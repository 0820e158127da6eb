#include "framework/schedule/machine.h"

#include "framework/cpu/executable_memory.h"

namespace graft::scheduler {

Machine this_machine(int threads) {
  return {.threads = threads, .runs_generated_code = cpu::may_run_generated_code()};
}

}  // namespace graft::scheduler
