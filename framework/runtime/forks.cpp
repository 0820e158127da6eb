#include "framework/runtime/forks.h"

#include <omp.h>
#include <pthread.h>

namespace graft::runtime {
namespace {

// A fork is the writer. It goes first, or threads that keep making plans could hold it off for good.
constexpr pthread_rwlock_t open_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = open_gate;
thread_local int delays = 0;
int forks_behind_this_process = 0;

void before_fork() {
  if (delays == 0) pthread_rwlock_wrlock(&gate);
  omp_pause_resource_all(omp_pause_soft);
}

void in_parent() {
  if (delays == 0) pthread_rwlock_unlock(&gate);
}

// The child's thread has another id than the one that took the lock, so it cannot release it.
void in_child() {
  gate = open_gate;
  if (delays > 0) pthread_rwlock_rdlock(&gate);
  ++forks_behind_this_process;
}

// When the library is loaded, since the workers that a child misses may be the host's own.
[[maybe_unused]] const int watches_forks = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

ForkDelay::ForkDelay() {
  if (delays++ == 0) pthread_rwlock_rdlock(&gate);
}

ForkDelay::~ForkDelay() {
  if (--delays == 0) pthread_rwlock_unlock(&gate);
}

ProcessMark::ProcessMark() : forks_(forks_behind_this_process) {}

bool ProcessMark::is_inherited() const { return forks_ != forks_behind_this_process; }

}  // namespace graft::runtime
