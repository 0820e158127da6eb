#include "framework/parallel/mpi/session.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>

#include "framework/parallel/mpi/check.h"

namespace graft::mpi {
namespace {

constexpr int64_t has_not_left = std::numeric_limits<int64_t>::max();

bool answer_of(int (*question)(int*)) {
  int answer = 0;
  question(&answer);
  return answer != 0;
}

}  // namespace

bool are_done(std::span<MPI_Request> requests) {
  int done = 0;
  check(MPI_Testall(count_of(requests.size()), requests.data(), &done, MPI_STATUSES_IGNORE));
  return done != 0;
}

Session::Session() : owns_mpi_(!answer_of(MPI_Initialized)) {
  int provided = 0;
  if (owns_mpi_) check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  check(MPI_Comm_dup(MPI_COMM_WORLD, &ranks_));
  check(MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(ranks_, &rank_));
  check(MPI_Comm_size(ranks_, &size_));
  operations_of_leavers_.resize(size_, has_not_left);
}

// Not aborting before the exit gives the program the time to say what went wrong.
Session::~Session() {
  if (::getpid() != process_ || answer_of(MPI_Finalized)) return;
  if (has_failed_) {
    std::fflush(nullptr);
    // A launcher drops the output that it has not passed on when the abort reaches it.
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    MPI_Abort(MPI_COMM_WORLD, 1);
  } else if (owns_mpi_) {
    leave();
    MPI_Finalize();
  }
}

void Session::leave() {
  std::vector<MPI_Request> requests;
  for (int other = 0; other < size_; ++other) {
    if (other == rank_) continue;
    MPI_Isend(&operations_, 1, MPI_INT64_T, other, farewell, ranks_, &requests.emplace_back());
    if (int64_t& theirs = operations_of_leavers_[other]; theirs == has_not_left)
      MPI_Irecv(&theirs, 1, MPI_INT64_T, other, farewell, ranks_, &requests.emplace_back());
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

int64_t Session::next_operation() {
  if (::getpid() != process_)
    throw Error(text("a forked child of rank ", rank_, " cannot reach the other ranks"));
  if (has_failed_) throw Error(text("rank ", rank_, " has failed before, and cannot reach the others again"));
  return ++operations_;
}

void Session::keep_waiting_for(int64_t operation) {
  int has_news = 0;
  MPI_Status news;
  check(MPI_Iprobe(MPI_ANY_SOURCE, farewell, ranks_, &has_news, &news));
  if (has_news != 0) {
    check(MPI_Recv(&operations_of_leavers_[news.MPI_SOURCE], 1, MPI_INT64_T, news.MPI_SOURCE, farewell,
                   ranks_, MPI_STATUS_IGNORE));
  }
  const auto first_to_leave = std::ranges::min_element(operations_of_leavers_);
  if (*first_to_leave < operation)
    throw Error(text("rank ", first_to_leave - operations_of_leavers_.begin(), " has stopped"));
  std::this_thread::yield();  // The rank that is waited for may need this core.
}

}  // namespace graft::mpi
