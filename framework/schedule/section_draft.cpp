#include "framework/schedule/section_draft.h"

#include <algorithm>
#include <numeric>

#include "framework/base/rounding.h"
#include "framework/ir/assignment.h"

namespace graft::scheduler {
namespace {

// Keeps the time to compile a long chain linear, and lets its pieces share their code.
constexpr size_t max_members = 512;
// The most elements of one node in a slice that still counts as staying in cache.
constexpr int64_t vector_slice_limit = 32768;
constexpr int64_t library_slice_limit = 196608;

}  // namespace

SectionDraft::SectionDraft(const ir::Assignment& assignment, size_t number, const ir::Nodes& nodes)
    : members_{number},
      load_{.max_slices = ir::max_slices(assignment, nodes),
            .microseconds = ir::estimated_microseconds(assignment),
            .has_library = assignment.engine != ir::Engine::vector} {
  load_.rows = load_.max_slices > 1 ? assignment.space[0] : 1;
  const auto touch = [&](const ir::Access& access, Usage usage) {
    usage.window = ir::row_window(access, assignment.space);
    if (usage.window)
      load_.largest = std::max(load_.largest, ir::reach(access, assignment.space, *usage.window));
    add(access.node, usage);
  };
  for_each_read(assignment, [&](const ir::Access& read) { touch(read, {}); });
  touch(assignment.target, {.partial = ir::reduces_over_rows(assignment, nodes)
                                           ? std::optional(ir::joining(assignment.accumulator))
                                           : std::nullopt,
                            .is_written = true,
                            .is_reset = assignment.reset});
}

void SectionDraft::add(ir::NodeId node, const Usage& usage) {
  const auto [entry, is_new] = usages_.try_emplace(node, usage);
  Usage& known = entry->second;
  if (known.window != usage.window) known.window.reset();
  // Threads' copies can stand for a reset only if it comes first.
  if (known.partial != usage.partial || (!is_new && usage.is_reset)) known.partial.reset();
  known.is_written |= usage.is_written;
  known.is_reset |= usage.is_reset;
}

void SectionDraft::Load::add(const Load& other) {
  rows = std::gcd(rows, other.rows);
  max_slices = std::min(max_slices, other.max_slices);
  largest = std::max(largest, other.largest);
  microseconds += other.microseconds;
  has_library |= other.has_library;
}

double SectionDraft::Load::wall_microseconds(int threads) const {
  const int64_t rounds = divide_up(slices(), threads);
  return std::min(microseconds, ir::fork_microseconds + microseconds * static_cast<double>(rounds) /
                                                            static_cast<double>(slices()));
}

template <class Agree>
bool SectionDraft::agrees_with(const SectionDraft& other, const Agree& agree) const {
  return std::ranges::all_of(usages_, [&](const auto& own) {
    const auto theirs = other.usages_.find(own.first);
    return theirs == other.usages_.end() || !(own.second.is_written || theirs->second.is_written) ||
           agree(own.second, theirs->second);
  });
}

bool SectionDraft::are_partials(const Usage& later, const Usage& earlier) {
  return later.partial && later.partial == earlier.partial && !later.is_reset;
}

bool SectionDraft::can_run_beside(const SectionDraft& other) const {
  return agrees_with(other, are_partials);
}

bool SectionDraft::can_be_sliced_with(const SectionDraft& other) const {
  return agrees_with(other, [](const Usage& own, const Usage& theirs) {
    return (own.window && own.window == theirs.window) || are_partials(own, theirs);
  });
}

bool SectionDraft::has_partials() const {
  return std::ranges::any_of(usages_, [](const auto& usage) { return usage.second.partial.has_value(); });
}

bool SectionDraft::needs_whole_kernel(int threads) const {
  return load_.has_library && members_.size() == 1 &&
         load_.wall_microseconds(threads) > 2 * ir::fork_microseconds + 1.3 * load_.microseconds / threads;
}

bool SectionDraft::pays_to_join(const std::vector<const SectionDraft*>& earlier, int threads) const {
  Load joined = load_;
  size_t members = members_.size();
  double apart = load_.wall_microseconds(threads);
  int64_t slice_apart = load_.largest / load_.slices();
  bool has_work_for_threads = load_.has_work_for_threads();
  for (const SectionDraft* other : earlier) {
    joined.add(other->load_);
    if (!can_be_sliced_with(*other)) joined.rows = 1;
    members += other->members_.size();
    has_work_for_threads |= other->load_.has_work_for_threads();
    apart += other->load_.wall_microseconds(threads);
    slice_apart = std::max(slice_apart, other->load_.largest / other->load_.slices());
  }
  const int64_t slice_limit =
      std::max(slice_apart, joined.has_library ? library_slice_limit : vector_slice_limit);
  // Among many threads' work, a section that runs on one is a serial stretch however little each addition
  // costs.
  const bool stays_small = joined.slices() > 1 || threads == 1 ||
                           (!has_work_for_threads && joined.microseconds <= 4 * ir::fork_microseconds);
  return members <= max_members && joined.largest / joined.slices() <= slice_limit && stays_small &&
         joined.wall_microseconds(threads) <= 1.05 * apart + 0.5;
}

void SectionDraft::absorb(SectionDraft other) {
  const bool can_be_sliced = other.can_be_sliced_with(*this);
  load_.add(other.load_);
  if (!can_be_sliced) load_.rows = 1;
  members_.insert(members_.end(), other.members_.begin(), other.members_.end());
  for (const auto& [node, usage] : other.usages_) add(node, usage);
}

}  // namespace graft::scheduler
