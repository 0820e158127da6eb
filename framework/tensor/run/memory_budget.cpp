#include "framework/tensor/run/memory_budget.h"

#include <algorithm>
#include <limits>

#include "framework/base/option_text.h"
#include "framework/base/rounding.h"
#include "framework/runtime/free_memory.h"
#include "framework/runtime/resident_memory.h"

namespace graft::detail {
namespace {

constexpr int64_t megabyte = 1'000'000;
// What a process takes while it trains: the pages of code that it has not run yet, stacks, files' buffers.
constexpr int64_t later_growth = 32 * megabyte;
// The measured rest is rounded up to this, so that its noise seldom changes a plan, and with it the bits.
constexpr int64_t measuring_step = 16 * megabyte;
// Without a budget, an arena up to this size is taken to fit.
constexpr int64_t harmless_arena = 64 * megabyte;

// A plan holds its code, its stages and their names. This is for each value or gradient that the code uses.
constexpr int64_t plan_bytes_per_use = 6'000;
// Of one routine: for a full batch, and for an epoch's last.
constexpr int64_t fewest_plans = 2;
// Plans may always fill one part in so many of a budget.
constexpr int64_t budget_per_plans = 16;

}  // namespace

void MemoryBudget::count_routines() {
  const std::scoped_lock lock(graph_.solving);
  largest_plan_bytes_ = 0;
  plan_bytes_ = 1;
  for (const std::weak_ptr<const Gathered>& each : graph_.routines) {
    const std::shared_ptr<const Gathered> routine = each.lock();
    const int64_t bytes = routine == nullptr ? 0 : plan_bytes_per_use * std::ssize(routine->uses);
    largest_plan_bytes_ = std::max(largest_plan_bytes_, bytes);
    plan_bytes_ += bytes;
  }
}

void MemoryBudget::start_anew() {
  const std::scoped_lock lock(graph_.solving);
  measured_.reset();
  set_aside_ = 0;
  is_vouched_for_ = false;
}

void MemoryBudget::set_aside(int64_t bytes) {
  const std::scoped_lock lock(graph_.solving);
  set_aside_ = bytes;
}

MemoryBudget::Measurement MemoryBudget::measure() const {
  const int64_t process = runtime::resident_memory();
  const int64_t rest = std::max<int64_t>(process - graph_.pool.resident_bytes(), 0);
  const std::optional<int64_t> unfilled = runtime::free_memory();
  int64_t limit = unfilled ? process + *unfilled : std::numeric_limits<int64_t>::max();
  if (graph_.options.memory > 0) limit = std::min(limit, graph_.options.memory);
  return {.rest = round_up(rest, measuring_step), .limit = limit};
}

MemoryUse MemoryBudget::use_with(int64_t arena_bytes) {
  const std::scoped_lock lock(graph_.solving);
  if (!measured_) measured_ = measure();
  // A new plan is made before an old one is dropped.
  const int64_t growth = later_growth + set_aside_ + largest_plan_bytes_;
  const int64_t without_plans = measured_->rest + growth + graph_.pool.full_bytes() + arena_bytes;
  const int64_t for_fewest_plans = fewest_plans * plan_bytes_;
  const int64_t share_of_plans = graph_.options.memory > 0 ? without_plans / (budget_per_plans - 1) : 0;
  return {.arena = arena_bytes,
          .process = without_plans + std::max(for_fewest_plans, share_of_plans),
          .limit = measured_->limit};
}

int64_t MemoryBudget::excess_with(int64_t arena_bytes) {
  if (graph_.options.memory == 0 && arena_bytes <= harmless_arena) return 0;
  const MemoryUse use = use_with(arena_bytes);
  return std::max<int64_t>(use.process - use.limit, 0);
}

size_t MemoryBudget::most_plans() const {
  if (graph_.options.memory == 0) return std::numeric_limits<size_t>::max();
  const std::scoped_lock lock(graph_.solving);
  const int64_t share = graph_.options.memory / budget_per_plans;
  return static_cast<size_t>(std::max(share / plan_bytes_, fewest_plans));
}

std::string shortage_text(const MemoryUse& use, const GraphOptions& options) {
  if (use.limit != options.memory) {
    return text("needs at least ", bytes_text(use.process), " of memory, and only ", bytes_text(use.limit),
                " is free");
  }
  // Another run may measure one step more, and leave the plans their share of that.
  const int64_t margin = measuring_step + divide_up(measuring_step, budget_per_plans - 1);
  const std::string enough = text(divide_up(use.process + margin, megabyte), 'M');
  return text("needs ", option_text("memory", enough), " or more, and has ", bytes_text(use.limit));
}

}  // namespace graft::detail
