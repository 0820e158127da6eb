// Gives a kernel's work to its threads. Slices go first. Then the tasks of all library calls, in one long
// line, fill the threads up to the same level, so that each call is cut into as few and as large blocks as
// can be.
//
//   thread 0:  | slices of a | tasks 0 to 39 of b               |
//   thread 1:  | slices of a | 40 to 59 of b | 0 to 14 of c     |
//   thread 2:  | tasks 15 to 55 of c                            |

#include "framework/schedule/share_out.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <utility>

namespace graft::scheduler {
namespace {

// The threads in order, with the least busy ones chosen if there are more than `count`.
std::vector<size_t> idlest_threads(const std::vector<double>& busy, int64_t count) {
  std::vector<size_t> threads(busy.size());
  std::iota(threads.begin(), threads.end(), 0);
  if (count >= std::ssize(threads)) return threads;
  std::ranges::stable_sort(threads, {}, [&](size_t thread) { return busy[thread]; });
  threads.resize(static_cast<size_t>(count));
  std::ranges::sort(threads);
  return threads;
}

// How many of the tasks from `first` on one call gets through in this time.
int64_t tasks_that_fit(const cost::Tasks& tasks, int64_t first, double microseconds) {
  const auto fits = [&](int64_t count) {
    return tasks.microseconds({.begin = first, .count = count}) <= microseconds;
  };
  int64_t enough = 0;
  int64_t too_many = tasks.count - first + 1;
  while (too_many - enough > 1) {
    // Doubling comes first: of many threads, each gets only a few.
    const int64_t count = std::min(2 * enough + 1, std::midpoint(enough, too_many));
    (fits(count) ? enough : too_many) = count;
  }
  return enough;
}

class Sharer {
 public:
  Sharer(std::span<const Work> sections, int threads)
      : sections_(sections), parts_(static_cast<size_t>(threads)), busy_(parts_.size()) {}

  std::vector<std::vector<runtime::Share>> run() && {
    for (size_t section = 0; section < sections_.size(); ++section) share_slices(section);
    for (const auto& [thread, share] : level_tasks()) parts_[thread].push_back(share);
    std::erase_if(parts_, [](const std::vector<runtime::Share>& part) { return part.empty(); });
    return std::move(parts_);
  }

 private:
  // Shares, each with its thread.
  using Filling = std::vector<std::pair<size_t, runtime::Share>>;

  // Thread t takes the t-th run of slices. So it keeps the same rows from one kernel to the next, and finds
  // them in its own cache. Slices that are too few for that go to the threads with the least to do.
  void share_slices(size_t section) {
    const Work& work = sections_[section];
    if (work.slices == 0) return;
    const std::vector<size_t> takers = idlest_threads(busy_, work.slices);
    const double each = work.microseconds / static_cast<double>(work.slices);
    const int64_t runs = std::ssize(takers);
    for (int64_t run = 0; run < runs; ++run) {
      const size_t thread = takers[static_cast<size_t>(run)];
      const int64_t first = work.slices * run / runs;
      const int64_t end = work.slices * (run + 1) / runs;
      parts_[thread].push_back({.section = section, .first_slice = first, .end_slice = end});
      busy_[thread] += each * static_cast<double>(end - first);
    }
  }

  // Fills one thread after another, up to this time. Nothing if tasks are left over.
  std::optional<Filling> fill_up_to(double level) const {
    Filling filling;
    size_t thread = 0;
    double room = level - busy_[thread];
    for (size_t section = 0; section < sections_.size(); ++section) {
      const cost::Tasks& tasks = sections_[section].tasks;
      for (int64_t first = 0; first < tasks.count;) {
        const int64_t count = tasks_that_fit(tasks, first, room);
        if (count > 0) {
          filling.push_back({thread, {.section = section, .first_slice = first, .end_slice = first + count}});
          room -= tasks.microseconds({.begin = first, .count = count});
          first += count;
        }
        if (first == tasks.count) break;
        if (++thread == busy_.size()) return std::nullopt;
        room = level - busy_[thread];
      }
    }
    return filling;
  }

  // Searches for the lowest level at which all tasks find a thread.
  Filling level_tasks() const {
    constexpr double growth = 1.5;
    constexpr double precision = 1.004;
    double total = std::accumulate(busy_.begin(), busy_.end(), 0.0);
    for (const Work& work : sections_) {
      if (work.tasks.count > 0) total += work.tasks.microseconds({.count = work.tasks.count});
    }
    double too_low = total / static_cast<double>(busy_.size());
    double enough = too_low;
    std::optional<Filling> best = fill_up_to(enough);
    while (!best) {
      too_low = enough;
      enough *= growth;
      best = fill_up_to(enough);
    }
    while (enough > precision * too_low) {
      const double level = std::midpoint(too_low, enough);
      std::optional<Filling> filling = fill_up_to(level);
      (filling ? enough : too_low) = level;
      if (filling) best = std::move(filling);
    }
    return std::move(*best);
  }

  std::span<const Work> sections_;
  std::vector<std::vector<runtime::Share>> parts_;
  std::vector<double> busy_;  // Each thread's microseconds of slices.
};

}  // namespace

std::vector<std::vector<runtime::Share>> share_out(std::span<const Work> sections, int threads) {
  return Sharer(sections, threads).run();
}

}  // namespace graft::scheduler
