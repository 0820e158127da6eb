#pragma once

#include <algorithm>
#include <chrono>

namespace graft::runtime {

/// Keeps account of what threads gain. When other programs hold the cores, each OpenMP fork can wait a whole
/// time slice for a thread that is not running, and a step takes fifty times as long. Then the calling thread
/// runs all parts itself for a while. The parts are the same either way, and so are the bits.
class ForkLedger {
 public:
  using Clock = std::chrono::steady_clock;

  bool allows_fork(Clock::time_point now) const { return now >= next_try_; }

  /// A fork ended at `now`. It took `taken`, for work that one thread would do in `alone`.
  void note(Clock::time_point now, Clock::duration taken, Clock::duration alone) {
    balance_ = std::min(balance_ + alone - taken, max_credit);
    if (balance_ >= Clock::duration::zero()) return;
    next_try_ = now + std::min(-balance_ * pause_per_loss, max_pause);
    balance_ = {};
  }

 private:
  /// What a run of good forks may save up, so that a hiccup does not stop them.
  static constexpr Clock::duration max_credit = std::chrono::milliseconds(30);
  /// So that threads come back soon after the other program has gone.
  static constexpr Clock::duration max_pause = std::chrono::milliseconds(250);
  /// A pause is this many times as long as the loss before it, so that trying again costs little.
  static constexpr int pause_per_loss = 16;

  Clock::duration balance_ = max_credit;
  Clock::time_point next_try_;
};

}  // namespace graft::runtime
