#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <mpi.h>
#include <unistd.h>

namespace graft::mpi {

enum Tag : uint8_t { farewell, part_to_add, added_part };

/// This process's membership of the job. It lives until the process exits, and sees to it that no rank waits
/// for one that has gone.
class Session {
 public:
  Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  /// Waits for the others to leave too or, after a failure, ends them.
  ~Session();

  /// Graft's own, so that its messages cannot be mistaken for the program's.
  MPI_Comm ranks() const { return ranks_; }
  int rank() const { return rank_; }
  int size() const { return size_; }

  /// Numbers the operations that all ranks make together. Throws after a failure, and in a forked child.
  int64_t next_operation();
  /// For a loop that waits for the operation: throws if a rank has left without making it.
  void keep_waiting_for(int64_t operation);
  void fail() { has_failed_ = true; }

 private:
  void leave();

  pid_t process_ = ::getpid();  ///< A forked child has a copy of the session, but is no rank.
  bool owns_mpi_ = false;
  bool has_failed_ = false;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  int64_t operations_ = 0;
  std::vector<int64_t> operations_of_leavers_;  ///< What each rank's farewell said. Unbounded until then.
};

/// Whether all are complete. Asking also lets MPI work on them.
bool are_done(std::span<MPI_Request> requests);

}  // namespace graft::mpi
