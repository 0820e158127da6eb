#include <algorithm>

#include <omp.h>

#include <graft/base/error.h>
#include <graft/base/text.h>
#include <graft/runtime/threads.h>

namespace graft::runtime {

int thread_count(int wanted) {
  constexpr int limit = 1024;
  if (wanted < 0 || wanted > limit)
    throw Error(text("the number of threads must be from 0 to ", limit, ", not ", wanted));
  return wanted == 0 ? omp_get_max_threads() : wanted;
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
