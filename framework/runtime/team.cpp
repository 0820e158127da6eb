#include "framework/runtime/team.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <span>
#include <utility>

#include <omp.h>
#include <strings.h>

#include "framework/runtime/denormals.h"
#include "framework/runtime/threads.h"

namespace graft::runtime {
namespace {

// Waking a thread takes as long as a small kernel, so threads spin, unless that could keep another from a
// core.
std::chrono::microseconds patience_of(size_t threads) {
  constexpr std::chrono::microseconds longest_spin{2000};
  if (threads <= 1) return {};
  const char* const policy = std::getenv("OMP_WAIT_POLICY");
  const bool is_passive = policy != nullptr && strcasecmp(policy, "passive") == 0;
  const bool lacks_cores = std::cmp_greater(threads, omp_get_num_procs());
  return is_passive || lacks_cores ? std::chrono::microseconds{} : longest_spin;
}

}  // namespace

void Team::Desk::set(State next) {
  state = next;
  wake();
}

// The standard library counts the sleepers of many desks together, and would make a system call for each.
void Team::Desk::wake() {
  if (sleepers > 0) state.notify_all();
}

void Team::Desk::sleep_while(State current) {
  ++sleepers;
  state.wait(current);
  --sleepers;
}

// It looks first, since even an exchange that fails would take the cache line from the other side.
bool Team::Desk::take() {
  State expected = State::offered;
  return state == expected && state.compare_exchange_strong(expected, State::taken);
}

Team::Team(const Backend& backend, size_t size)
    : backend_(backend), desks_(size), patience_(patience_of(size)) {}

void Team::lead(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  if (!ledger_.allows_fork(start)) return work();
  for (Desk& desk : desks_) desk.state = State::idle;

  std::exception_ptr failure;
  Clock::duration working{};
  const HostFloatSettings host(backend_);
#pragma omp parallel num_threads(static_cast<int>(desks_.size()))
  {
    const FlushDenormals flush(backend_);
    const LibraryThreads one(1);  // A list in OMP_NUM_THREADS resets the count in each region.
    if (const int thread = omp_get_thread_num(); thread != 0) {
      stand_by(static_cast<size_t>(thread));
    } else {
      const Clock::time_point begun = Clock::now();
      present_ = static_cast<size_t>(omp_get_num_threads());
      try {
        work();
      } catch (...) {
        failure = std::current_exception();
      }
      present_ = 0;
      working = Clock::now() - begun;
      for (Desk& desk : desks_) desk.set(State::dismissed);
    }
  }
  const Clock::time_point end = Clock::now();
  ledger_.note(end, end - start, working);
  if (failure != nullptr) std::rethrow_exception(failure);
}

void Team::run_phase(size_t parts, const Job& job) {
  if (parts <= 1 || present_ == 1 || !ledger_.allows_fork(Clock::now())) {
    for (size_t part = 0; part < parts; ++part) job(part);
  } else if (present_ > 1) {
    share_out(parts, job);
  } else {
    const auto phase = [&] { share_out(parts, job); };
    lead(std::cref(phase));
  }
}

// Each desk lies in another core's cache. With one fence for all, the leader waits for them all at once.
void Team::offer(std::span<Desk> takers, size_t parts, const Job& job) {
  for (Desk& desk : takers) {
    desk.job = &job;
    desk.parts = parts;
    desk.takers = takers.size();
    desk.state.store(State::offered, std::memory_order_release);
  }
  // After it, a thread on its way to sleep either sees the offer or is seen among the sleepers.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (Desk& desk : takers) desk.wake();
}

void Team::share_out(size_t parts, const Job& job) {
  const Clock::time_point start = Clock::now();
  const std::span<Desk> takers = std::span(desks_).first(std::min(parts, present_));
  offer(takers, parts, job);
  // After its own parts, the leader runs those of any thread that has not begun: it may have no core.
  for (size_t thread = 0; thread < takers.size(); ++thread) {
    if (takers[thread].take()) work_at(thread);
  }
  for (Desk& desk : takers) wait_while(desk, State::taken);

  // The quickest thread is the least likely to have been interrupted.
  const Clock::duration quickest = std::ranges::min_element(takers, {}, &Desk::duration)->duration;
  const Clock::time_point end = Clock::now();
  ledger_.note(end, end - start, quickest * std::ssize(takers));

  std::exception_ptr first;
  for (Desk& desk : takers) {
    if (desk.failure == nullptr) continue;
    if (first == nullptr) first = desk.failure;
    desk.failure = nullptr;
  }
  if (first != nullptr) std::rethrow_exception(first);
}

void Team::stand_by(size_t thread) {
  Desk& desk = desks_[thread];
  for (State seen = State::idle; seen != State::dismissed; seen = wait_while(desk, seen)) {
    if (seen != State::offered) continue;
    if (desk.take()) work_at(thread);
    seen = State::idle;
  }
}

// OpenMP may give fewer threads than there are parts. Then each takes a run of them, so that the first
// thread with a failure still has that of the first part.
void Team::work_at(size_t thread) {
  Desk& desk = desks_[thread];
  const Clock::time_point begun = Clock::now();
  const size_t first = desk.parts * thread / desk.takers;
  const size_t end = desk.parts * (thread + 1) / desk.takers;
  try {
    for (size_t part = first; part < end; ++part) (*desk.job)(part);
  } catch (...) {
    desk.failure = std::current_exception();
  }
  desk.duration = Clock::now() - begun;
  desk.set(State::idle);
}

// Returns the state that follows.
Team::State Team::wait_while(Desk& desk, State state) const {
  if (const State seen = desk.state; seen != state) return seen;
  const Clock::time_point bedtime = Clock::now() + patience_;
  while (true) {
    if (const State seen = desk.state; seen != state) return seen;
    if (Clock::now() >= bedtime) desk.sleep_while(state);
  }
}

}  // namespace graft::runtime
