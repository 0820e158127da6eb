#pragma once

#include <cstdint>
#include <memory>

#include "framework/tensor/graph.h"

namespace graft {

namespace detail {
class MemoryBudget;
}

/// How a run fits its memory limit. It follows from a measurement of the process, and decides how sums are
/// rounded. So checkpoints keep it.
struct MemoryChoice {
  int64_t limit = 0;  ///< `GraphOptions::memory`. Without one, nothing is kept.
  int64_t ranks = 0;
  int64_t room = 0;  ///< For the arena.
  /// The most samples that are computed at once.
  int64_t train_part = 0;
  int64_t valid_part = 0;
};

/// Gives all ranks one choice, and has the graph's routines plan for its room for as long as this lives.
class HeldMemoryChoice {
 public:
  /// The parts are those that fit on this rank. Rank 0's `saved` choice is taken up again if it still fits.
  /// All ranks call it.
  HeldMemoryChoice(const Graph& graph, int64_t train_part, int64_t valid_part, const MemoryChoice& saved);
  HeldMemoryChoice(const HeldMemoryChoice&) = delete;
  HeldMemoryChoice& operator=(const HeldMemoryChoice&) = delete;
  ~HeldMemoryChoice();

  const MemoryChoice& get() const { return choice_; }

 private:
  std::shared_ptr<detail::MemoryBudget> budget_;
  MemoryChoice choice_;
};

}  // namespace graft
