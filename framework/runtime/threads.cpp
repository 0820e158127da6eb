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

LibraryThreads::LibraryThreads(int count) : before_(omp_get_max_threads()) { omp_set_num_threads(count); }
LibraryThreads::~LibraryThreads() { omp_set_num_threads(before_); }

}  // namespace graft::runtime
