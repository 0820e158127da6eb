#include "framework/parallel/mpi/all_reduce.h"

#include "framework/parallel/mpi/check.h"
#include "framework/runtime/rank_order_sum.h"

namespace graft::mpi {

std::span<float> AllReduce::part_of(int rank) const {
  const auto start = [&](size_t which) { return values_.size() * which / session_->size(); };
  return values_.subspan(start(rank), start(rank + 1) - start(rank));
}

void AllReduce::swap_with(int rank, Tag tag, std::span<const float> out, std::span<float> in) {
  const MPI_Comm ranks = session_->ranks();
  check(MPI_Irecv(in.data(), count_of(in.size()), MPI_FLOAT, rank, tag, ranks, &requests_.emplace_back()));
  check(MPI_Isend(out.data(), count_of(out.size()), MPI_FLOAT, rank, tag, ranks, &requests_.emplace_back()));
}

void AllReduce::start(std::span<float> values) {
  operation_ = session_->next_operation();
  values_ = values;
  has_added_ = false;
  requests_.clear();
  const std::span<float> own = part_of(session_->rank());
  collected_.resize(std::max(collected_.size(), own.size() * session_->size()));
  const auto row_of = [&](int rank) { return std::span(collected_).subspan(rank * own.size(), own.size()); };
  // Each begins with its neighbour, so that they do not all send to one rank at once.
  for (int distance = 1; distance < session_->size(); ++distance) {
    const int other = (session_->rank() + distance) % session_->size();
    swap_with(other, part_to_add, part_of(other), row_of(other));
  }
  std::ranges::copy(own, row_of(session_->rank()).begin());
}

bool AllReduce::add_when_collected() {
  if (has_added_ || !are_done(requests_)) return has_added_;
  const std::span<float> own = part_of(session_->rank());
  runtime::sum_in_rank_order(std::span(collected_).first(own.size() * session_->size()), own);
  requests_.clear();
  for (int distance = 1; distance < session_->size(); ++distance) {
    const int other = (session_->rank() + distance) % session_->size();
    swap_with(other, added_part, own, part_of(other));
  }
  return has_added_ = true;
}

}  // namespace graft::mpi
