#include "models/train/memory_choice.h"

#include <algorithm>
#include <optional>

#include "framework/parallel/collectives.h"
#include "framework/tensor/run/memory_budget.h"

namespace graft {
namespace {

// A resumed run may measure so much less room. That is one step of the measurement, and a few huge pages of
// tensors that lie in another order. The budget's reserve covers it.
constexpr int64_t tolerated_bytes = 24'000'000;

MemoryChoice least_over_ranks(Communicator& ranks, MemoryChoice least) {
  for (const MemoryChoice& other : all_gather(ranks, least)) {
    least.room = std::min(least.room, other.room);
    least.train_part = std::min(least.train_part, other.train_part);
    least.valid_part = std::min(least.valid_part, other.valid_part);
  }
  return least;
}

bool still_holds(const MemoryChoice& saved, const MemoryChoice& now) {
  const bool is_same_job = saved.limit > 0 && saved.limit == now.limit && saved.ranks == now.ranks;
  const bool has_parts = saved.train_part > 0 && saved.valid_part > 0;
  return is_same_job && has_parts && saved.room > 0 && saved.room - tolerated_bytes <= now.room;
}

}  // namespace

HeldMemoryChoice::HeldMemoryChoice(const Graph& graph, int64_t train_part, int64_t valid_part,
                                   const MemoryChoice& saved)
    : budget_(detail::Internals::state(graph)->budget.lock()) {
  Communicator& ranks = *graph.options().replicas;
  choice_ = least_over_ranks(ranks, {.limit = graph.options().memory,
                                     .ranks = ranks.size(),
                                     .room = budget_->room(),
                                     .train_part = train_part,
                                     .valid_part = valid_part});
  if (still_holds(saved, choice_)) choice_ = saved;
  broadcast(ranks, choice_);
  if (choice_.limit > 0) budget_->hold_room(choice_.room);
}

HeldMemoryChoice::~HeldMemoryChoice() { budget_->hold_room(std::nullopt); }

}  // namespace graft
