#include "framework/tensor/run/memory_budget.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include "framework/base/option_text.h"
#include "framework/base/rounding.h"
#include "framework/runtime/free_memory.h"
#include "framework/runtime/resident_memory.h"
#include "framework/tensor/run/kept_weights.h"

namespace graft::detail {
namespace {

constexpr int64_t megabyte = 1'000'000;
// What a process takes while it trains: the pages of code that it has not run yet, stacks, files' buffers.
constexpr int64_t later_growth = 32 * megabyte;
// The measured rest is rounded up to this, so that its noise seldom changes a plan, and with it the bits.
constexpr int64_t measuring_step = 16 * megabyte;
// How much of the program's and libraries' files is resident depends on the system's cache. Counting at least
// this much, which is more than the command maps, keeps that noise out of the measurement.
constexpr int64_t least_for_files = 48 * megabyte;
// Without a budget, an arena up to this size is taken to fit.
constexpr int64_t harmless_arena = 64 * megabyte;

// What a plan holds while it is made, for each value or gradient that the code uses. It keeps about half.
constexpr int64_t plan_bytes_per_use = 6'000;
// There is room for one plan of each routine, or for so much if that is more. Further plans get spare room.
constexpr int64_t least_for_plans = 32 * megabyte;

}  // namespace

void MemoryBudget::count_routines() {
  const std::scoped_lock lock(graph_.solving);
  plan_bytes_ = 1;
  for (const std::weak_ptr<const Gathered>& each : graph_.routines) {
    const std::shared_ptr<const Gathered> routine = each.lock();
    if (routine != nullptr) plan_bytes_ += plan_bytes_per_use * std::ssize(routine->uses);
  }
}

void MemoryBudget::start_anew() {
  const std::scoped_lock lock(graph_.solving);
  measured_.reset();
  held_room_.reset();
  set_aside_ = 0;
  largest_arena_ = 0;
  is_vouched_for_ = false;
}

void MemoryBudget::set_aside(int64_t bytes) {
  const std::scoped_lock lock(graph_.solving);
  set_aside_ = bytes;
}

int64_t MemoryBudget::aside() const {
  const std::scoped_lock lock(graph_.solving);
  return set_aside_;
}

void MemoryBudget::hold_room(std::optional<int64_t> bytes) {
  const std::scoped_lock lock(graph_.solving);
  held_room_ = bytes;
}

MemoryBudget::Measurement MemoryBudget::measure() const {
  if (graph_.options.memory > 0) runtime::return_free_heap();
  const runtime::ProcessMemory process = runtime::resident_memory();
  const int64_t stored = graph_.pool.resident_bytes() + kept_bytes(graph_);
  const int64_t written = std::max<int64_t>(process.all - process.of_files - stored, 0);
  const int64_t rest = written + std::max(process.of_files, least_for_files);
  const std::optional<int64_t> unfilled = runtime::free_memory();
  int64_t limit = unfilled ? process.all + *unfilled : std::numeric_limits<int64_t>::max();
  if (graph_.options.memory > 0) limit = std::min(limit, graph_.options.memory);
  return {.rest = round_up(rest, measuring_step), .limit = limit};
}

int64_t MemoryBudget::room() {
  const std::scoped_lock lock(graph_.solving);
  if (!measured_) measured_ = measure();
  if (held_room_) return *held_room_;
  const int64_t growth = later_growth + set_aside_ + std::max(plan_bytes_, least_for_plans);
  const int64_t stored = graph_.pool.full_bytes() - graph_.returned_bytes + kept_bytes(graph_);
  return measured_->limit - measured_->rest - growth - stored;
}

MemoryUse MemoryBudget::use_with(int64_t arena_bytes) {
  const std::scoped_lock lock(graph_.solving);
  const int64_t for_arena = room();
  return {
      .arena = arena_bytes, .process = measured_->limit - for_arena + arena_bytes, .limit = measured_->limit};
}

int64_t MemoryBudget::excess_with(int64_t arena_bytes) {
  if (graph_.options.memory == 0 && arena_bytes <= harmless_arena) return 0;
  return std::max<int64_t>(arena_bytes - room(), 0);
}

bool MemoryBudget::has_room_to_keep(int64_t bytes, int64_t arena_bytes) {
  if (bytes == 0) return true;
  const std::scoped_lock lock(graph_.solving);
  const int64_t unseen_by_room = held_room_ ? kept_bytes(graph_) : 0;
  return excess_with(std::max(arena_bytes, largest_arena_) + unseen_by_room + bytes) == 0;
}

void MemoryBudget::note_plan(int64_t arena_bytes) {
  const std::scoped_lock lock(graph_.solving);
  if (excess_with(arena_bytes) == 0) largest_arena_ = std::max(largest_arena_, arena_bytes);
}

// Half of the spare room is left to a larger arena, as a routine drops plans only when it runs.
size_t MemoryBudget::most_plans() {
  const std::scoped_lock lock(graph_.solving);
  const MemoryUse use = use_with(largest_arena_);
  const int64_t room = least_for_plans + (use.limit - use.process) / 2;
  return static_cast<size_t>(std::max<int64_t>(room / plan_bytes_, 1));
}

std::string shortage_text(const MemoryUse& use, const GraphOptions& options) {
  if (use.limit != options.memory) {
    return text("needs at least ", bytes_text(use.process), " of memory, and only ", bytes_text(use.limit),
                " is free");
  }
  // Another run may measure one step more.
  const std::string enough = text(divide_up(use.process + measuring_step, megabyte), 'M');
  return text("needs ", option_text("memory", enough), " or more, and has ", bytes_text(use.limit));
}

}  // namespace graft::detail
