#include "framework/parallel/collectives.h"

#include <numeric>

namespace graft {

bool on_any_rank(Communicator& ranks, bool holds) { return sum_over_ranks(ranks, holds ? 1 : 0) > 0; }

double sum_over_ranks(Communicator& ranks, double own) {
  if (ranks.size() == 1) return own;
  const std::vector<double> all = all_gather(ranks, own);
  return std::accumulate(all.begin(), all.end(), 0.0);
}

void wait_for_all(Communicator& ranks) { sum_over_ranks(ranks, 0); }

}  // namespace graft
