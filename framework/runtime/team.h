#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <vector>

#include "framework/runtime/backend.h"
#include "framework/runtime/fork_ledger.h"

namespace graft::runtime {

/// The threads of a routine. The calling thread *leads*: it walks through the code, and runs all that is not
/// shared out, MPI calls too. The others stand by, and take their parts of each *phase*.
///
/// The threads are OpenMP's, so they are pinned as the user asks, and shared with oneDNN and the host. But
/// one region lasts for many phases: OpenMP ends and starts threads whenever a region's size changes.
class Team {
 public:
  using Job = std::function<void(size_t part)>;

  /// With the leader, it has this many threads.
  Team(const Backend& backend, size_t size);

  /// Calls `work` on this thread, while the others stand by. Inside it, OpenMP gives no further threads.
  void lead(const std::function<void()>& work);

  /// Calls the job for each part, and returns when all are done. If some throw, it throws what the first of
  /// them threw. Outside `lead`, it gathers the threads for this one phase.
  void run_phase(size_t parts, const Job& job);

 private:
  using Clock = ForkLedger::Clock;
  enum class State : int32_t { idle, offered, taken, dismissed };

  /// What passes between the leader and one thread. It has its own pair of cache lines.
  struct alignas(128) Desk {
    std::atomic<State> state = State::idle;
    /// How many threads have stopped spinning on the state.
    std::atomic<int> sleepers = 0;
    const Job* job = nullptr;
    size_t parts = 0;
    size_t takers = 0;
    Clock::duration duration{};
    std::exception_ptr failure;

    void set(State next);
    void wake();
    void sleep_while(State current);
    /// False if the other side was quicker.
    bool take();
  };

  void stand_by(size_t thread);
  void work_at(size_t thread);
  State wait_while(Desk& desk, State state) const;
  static void offer(std::span<Desk> takers, size_t parts, const Job& job);
  void share_out(size_t parts, const Job& job);

  const Backend& backend_;
  std::vector<Desk> desks_;
  /// How long a waiting thread spins before it sleeps.
  Clock::duration patience_;
  /// How many threads OpenMP gave, during `lead`. Otherwise 0.
  size_t present_ = 0;
  ForkLedger ledger_;
};

}  // namespace graft::runtime
