#include "framework/schedule/section_draft.h"

#include <algorithm>

#include "framework/ir/assignment.h"

namespace graft::scheduler {
namespace {

// Keeps the time to compile a long chain linear, and lets its pieces share their code.
constexpr size_t max_members = 512;

}  // namespace

SectionDraft::SectionDraft(const ir::Assignment& assignment, size_t number, const ir::Nodes& nodes,
                           const Machine& machine)
    : members_{number}, load_(cost::load_of(assignment, nodes, machine)) {
  for_each_read(assignment, [&](const ir::Access& read) {
    add(read.node, {.window = ir::row_window(read, assignment.space)});
  });
  Usage written{.window = ir::row_window(assignment.target, assignment.space),
                .is_written = true,
                .is_reset = assignment.reset};
  if (cost::uses_partials(assignment, nodes, machine)) written.partial = ir::joining(assignment.accumulator);
  add(assignment.target.node, written);
}

void SectionDraft::add(ir::NodeId node, const Usage& usage) {
  const auto [entry, is_new] = usages_.try_emplace(node, usage);
  if (is_new) return;
  Usage& known = entry->second;
  if (known.window != usage.window) known.window.reset();
  if (!are_partials(usage, known)) known.partial.reset();
  known.is_written |= usage.is_written;
  known.is_reset |= usage.is_reset;
}

// Threads' copies can stand for a reset only if it comes first.
bool SectionDraft::are_partials(const Usage& later, const Usage& earlier) {
  return later.partial && later.partial == earlier.partial && !later.is_reset;
}

bool SectionDraft::are_cut_alike(const Usage& later, const Usage& earlier) {
  return (later.window && later.window == earlier.window) || are_partials(later, earlier);
}

bool SectionDraft::agrees_with(const SectionDraft& earlier, Agreement agree) const {
  for (const auto& [node, own] : usages_) {
    const auto found = earlier.usages_.find(node);
    if (found == earlier.usages_.end()) continue;
    const Usage& theirs = found->second;
    if ((own.is_written || theirs.is_written) && !agree(own, theirs)) return false;
  }
  return true;
}

bool SectionDraft::can_run_beside(const SectionDraft& earlier) const {
  return agrees_with(earlier, are_partials);
}

bool SectionDraft::has_partials() const {
  return std::ranges::any_of(usages_, [](const auto& usage) { return usage.second.partial.has_value(); });
}

bool SectionDraft::pays_to_join(const std::vector<const SectionDraft*>& earlier,
                                const Machine& machine) const {
  size_t members = members_.size();
  cost::Load joined = load_;
  std::vector<cost::Load> apart{load_};
  for (const SectionDraft* other : earlier) {
    members += other->members_.size();
    joined.add(other->load_);
    if (!agrees_with(*other, are_cut_alike)) joined.rows = 1;
    apart.push_back(other->load_);
  }
  return members <= max_members && cost::pays_to_join(joined, apart, machine);
}

void SectionDraft::absorb(const SectionDraft& other) {
  load_.add(other.load_);
  if (!other.agrees_with(*this, are_cut_alike)) load_.rows = 1;
  members_.insert(members_.end(), other.members_.begin(), other.members_.end());
  for (const auto& [node, usage] : other.usages_) add(node, usage);
}

}  // namespace graft::scheduler
