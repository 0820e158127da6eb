#pragma once

#include "framework/parallel/mpi/session.h"

namespace graft::mpi {

/// A non-blocking sum over the ranks. Each rank collects one part of the values from all, adds that up in
/// rank order, and sends it back. MPI_Iallreduce would add in an order of its own choosing.
///
/// Messages between two ranks are matched in the order in which they were posted. So with several sums under
/// way, every rank must call `start` in the same order, and `add_when_collected` too.
class AllReduce {
 public:
  explicit AllReduce(Session& session) : session_(&session) {}

  /// It can be started again once it is done, and then keeps its memory.
  void start(std::span<float> values);
  /// Does not wait. Returns whether this rank's part has been added up, now or before.
  bool add_when_collected();
  bool is_done() { return has_added_ && are_done(requests_); }

  int64_t operation() const { return operation_; }

 private:
  std::span<float> part_of(int rank) const;
  void swap_with(int rank, Tag tag, std::span<const float> out, std::span<float> in);

  Session* session_;
  int64_t operation_ = 0;
  std::span<float> values_;
  std::vector<float> collected_;  ///< This rank's part as each rank holds it: about as many as the values.
  std::vector<MPI_Request> requests_;
  bool has_added_ = false;
};

}  // namespace graft::mpi
