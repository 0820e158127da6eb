#include "framework/runtime/threads.h"

#include <algorithm>
#include <cstdlib>

#include <omp.h>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/runtime/cores.h"

namespace graft::runtime {
namespace {

// OpenMP counts the cores but knows no quota. A number that the user or the host gave it stands.
int default_threads() {
  const int threads = omp_get_max_threads();
  const char* const setting = std::getenv("OMP_NUM_THREADS");
  const bool was_chosen = (setting != nullptr && *setting != '\0') || threads != omp_get_num_procs();
  if (was_chosen) return threads;
  const std::optional<CpuQuota> quota = cpu_quota();
  return quota ? std::min(threads, quota->cores) : threads;
}

}  // namespace

int thread_count(int wanted) {
  constexpr int limit = 1024;
  if (wanted < 0 || wanted > limit)
    throw Error(text("the number of threads must be from 0 to ", limit, ", not ", wanted));
  return wanted == 0 ? default_threads() : wanted;
}

int guaranteed_threads(int wanted) {
  if (wanted == 1 || omp_in_parallel() != 0 || omp_get_max_active_levels() == 0) return 1;
  return std::min(wanted, omp_get_thread_limit());
}

LibraryThreads::LibraryThreads(int count)
    : before_(omp_get_max_threads()), was_dynamic_(count > 1 && omp_get_dynamic() != 0) {
  omp_set_num_threads(count);
  if (was_dynamic_) omp_set_dynamic(0);
}

LibraryThreads::~LibraryThreads() {
  omp_set_num_threads(before_);
  if (was_dynamic_) omp_set_dynamic(1);
}

}  // namespace graft::runtime
