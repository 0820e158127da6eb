#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "framework/tensor/gather/gather.h"
#include "framework/tensor/routine.h"

namespace graft::detail {

/// Adds up what the process needs beside an arena, and holds that against `GraphOptions::memory`. All the
/// routines of a graph share one, from any thread.
///
/// Stored tensors count in full, whether they have been written yet or not. The rest of the process is
/// measured once, at the first question, so that a plan that fits now still fits hours later.
class MemoryBudget {
 public:
  explicit MemoryBudget(const GraphState& graph) : graph_(graph) {}

  /// Leaves room for the plans of the routines that the graph now has.
  void count_routines();
  /// Measures the rest of the process again at the next question, and forgets what was set aside, held or
  /// vouched for.
  void start_anew();
  /// Leaves room for so many bytes that the process is yet to take, in place of any set aside before.
  void set_aside(int64_t bytes);
  int64_t aside() const;

  /// The largest arena that fits. It is negative if even the rest does not.
  int64_t room();
  /// While it has a value, that is the room, whatever else changes. Plans then follow from their sizes alone.
  void hold_room(std::optional<int64_t> bytes);

  MemoryUse use_with(int64_t arena_bytes);
  /// By how much that passes the limit. It asks the system nothing about a small arena without a budget.
  int64_t excess_with(int64_t arena_bytes);

  /// Whether the graph may keep so many more bytes of quantised weights, beside this arena and the largest.
  bool has_room_to_keep(int64_t bytes, int64_t arena_bytes);

  /// Whether a plan that passes the limit is an error. It is with a budget, until someone has seen to it that
  /// the largest batch fits: a smaller one that needs a little more must then not end the run.
  bool refuses() const { return graph_.options.memory > 0 && !is_vouched_for_; }
  void stop_refusing() { is_vouched_for_ = true; }

  void note_plan(int64_t arena_bytes);
  /// How many plans each routine may keep, beside the largest arena that was noted and fits.
  size_t most_plans();

 private:
  struct Measurement {
    int64_t rest = 0;
    int64_t limit = 0;
  };
  Measurement measure() const;

  const GraphState& graph_;
  std::optional<Measurement> measured_;
  std::optional<int64_t> held_room_;
  int64_t set_aside_ = 0;
  std::atomic<bool> is_vouched_for_ = false;
  int64_t plan_bytes_ = 1;  ///< Of one plan of each routine.
  int64_t largest_arena_ = 0;
};

/// "needs `memory = 1240M` or more, and has 900.0 MB", with a value that is enough in another run too. Where
/// the machine is the limit, it says what is free.
std::string shortage_text(const MemoryUse& use, const GraphOptions& options);

}  // namespace graft::detail
