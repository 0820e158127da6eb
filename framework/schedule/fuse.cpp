// Places each assignment in a section, and each section in a kernel. A thread takes a slice of rows through
// a whole section while it is in cache. The sections of a kernel do not depend on each other, so they need
// one fork between them.
//
//   h[b, i] =+ x[b, k] * w[k, i]            kernel:
//   y[b, i] = relu(h[b, i])          =>       section of 128 rows:  h, y and s
//   s[i] =+ y[b, i]                         kernel:
//   z[b, i] = y[b, i] - s[i]                  section of 128 rows:  z, which needs all of s
//
// Assignments are placed in order. Each joins the sections that it depends on, in the latest kernel that has
// any, if that pays. Else it starts a section in the last kernel, or in a new one. A library call that runs
// as tasks joins no section. It goes beside other such calls, so that each needs fewer threads.
//
// Needs: normalised loops. The blocks that `embed` makes are kept together where they can be.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/ir/hazards.h"
#include "framework/ir/quantise.h"
#include "framework/ir/straight_runs.h"
#include "framework/schedule/cost_model.h"
#include "framework/schedule/passes.h"
#include "framework/schedule/section_draft.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// Each sum into a node is compared with all that run beside it. This keeps the time to compile linear.
constexpr size_t max_beside = 128;

// How far back a call looks for others to run beside. Its result lives that much longer.
constexpr size_t kernels_to_look_back = 3;

// As the sum of x and that of its squares do.
bool reduce_the_same_elements(const Assignment& a, const Assignment& b) {
  const auto is_reduction = [](const Assignment& each) {
    return each.engine == Engine::vector && !is_injective(each.target, each.space);
  };
  if (a.space != b.space || !is_reduction(a) || !is_reduction(b)) return false;
  bool share_elements = false;
  for_each_read(a, [&](const Access& read) {
    if (!is_injective(read, a.space)) return;
    for_each_read(b, [&](const Access& other) { share_elements |= read == other; });
  });
  return share_elements;
}

// Fuses one straight run. It numbers assignments, sections and kernels in the order in which they come.
class Fuser {
 public:
  Fuser(Nodes& nodes, const Options& options) : nodes_(nodes), options_(options) {}

  // A block is a candidate subgraph: none of it starts before all that it reads is there, so it stays
  // together.
  void add(Statement& unit) {
    size_t earliest = 0;
    iter(unit, [&](const Assignment& assignment) { earliest = earliest_kernel(assignment, earliest); });
    if (root_must_wait(unit, earliest)) ++earliest;
    map(unit, [&](Assignment& assignment) { place(std::move(assignment), earliest); });
  }

  void emit(Code& out) {
    std::vector<Code> kernels(kernels_.size());
    for (const Placed& section : sections_) {
      if (section.draft) kernels[section.kernel].emplace_back(finish(*section.draft));
    }
    for (Code& sections : kernels) {
      if (sections.empty()) continue;
      const NodeId name = nodes_.add({.storage = Storage::function});
      out.emplace_back(Function{.name = name, .body = std::move(sections), .is_kernel = true});
      out.emplace_back(Call{.callee = name});
    }
  }

 private:
  using Numbers = std::vector<size_t>;

  struct Placed {
    // Gone once another has absorbed it.
    std::optional<SectionDraft> draft;
    size_t kernel = 0;
  };
  struct KernelDraft {
    // It takes nothing more.
    bool is_closed = false;
    bool has_tasks = false;
  };
  // What an assignment must wait for.
  struct Dependences {
    // It can go no earlier than this.
    size_t kernel = 0;
    // To go into that very kernel, it must join these.
    Numbers sections;
    // Whether other sections there sum into its target too, which needs no order.
    bool runs_beside_others = false;
  };
  struct Placement {
    size_t kernel = 0;
    // The sections that become one with it. With none, it starts its own.
    Numbers joined;
  };

  size_t earliest_kernel(const Assignment& assignment, size_t earliest) const {
    for (const size_t earlier : hazards_.before(assignment))
      earliest = std::max(earliest, sections_[section_of_[earlier]].kernel);
    return earliest;
  }

  Numbers sections_before(const Assignment& assignment, size_t kernel) const {
    std::set<size_t> found;
    for (const size_t earlier : hazards_.before(assignment)) {
      if (sections_[section_of_[earlier]].kernel == kernel) found.insert(section_of_[earlier]);
    }
    return {found.begin(), found.end()};
  }

  // Gives how many it took out.
  size_t drop_those_beside(const SectionDraft& draft, Numbers& sections) const {
    return std::erase_if(sections, [&](size_t each) { return draft.can_run_beside(*sections_[each].draft); });
  }

  Dependences dependences_of(const Assignment& assignment, const SectionDraft& draft, size_t earliest) const {
    const size_t kernel = earliest_kernel(assignment, earliest);
    Dependences found{.kernel = kernel, .sections = sections_before(assignment, kernel)};
    if (found.sections.size() < max_beside)
      found.runs_beside_others = drop_those_beside(draft, found.sections) > 0;
    return found;
  }

  bool pays(const SectionDraft& draft, const Numbers& sections) const {
    std::vector<const SectionDraft*> drafts;
    drafts.reserve(sections.size());
    for (const size_t each : sections) drafts.push_back(&*sections_[each].draft);
    return draft.pays_to_join(drafts, options_.machine);
  }

  // Whether the block's root cannot join this kernel, so that what it embeds had better not either.
  bool root_must_wait(const Statement& unit, size_t kernel) const {
    const auto* block = unit.as<Block>();
    if (block == nullptr || block->body.size() == 1) return false;
    const auto* root = block->body.back().as<Assignment>();
    if (root == nullptr || root->engine != Engine::vector) return false;
    const SectionDraft draft(*root, assignments_.size(), nodes_, options_.machine);
    Numbers sections = sections_before(*root, kernel);
    drop_those_beside(draft, sections);
    return !sections.empty() && !pays(draft, sections);
  }

  void place(Assignment assignment, size_t earliest) {
    const size_t number = assignments_.size();
    SectionDraft draft(assignment, number, nodes_, options_.machine);
    const Dependences dependences = dependences_of(assignment, draft, earliest);
    const bool is_alone = !options_.fuse || cost::needs_whole_kernel(draft.load(), options_.machine);
    Placement placement{.kernel = next_kernel()};
    if (continues_quantisation(assignment)) {
      placement = with_previous();
    } else if (!is_alone) {
      placement = choose(assignment, draft, dependences);
    }

    if (placement.kernel == next_kernel()) kernels_.push_back({.is_closed = is_alone});
    kernels_[placement.kernel].has_tasks |= draft.load().has_tasks;
    section_of_.push_back(join(std::move(draft), placement));
    if (dependences.runs_beside_others) {
      hazards_.add_beside(assignment, number);
    } else {
      hazards_.add(assignment, number);
    }
    assignments_.push_back(std::move(assignment));
  }

  Placement with_previous() const {
    return {.kernel = sections_[section_of_.back()].kernel, .joined = {section_of_.back()}};
  }

  size_t next_kernel() const { return kernels_.size(); }
  bool is_open(size_t kernel) const { return kernel < next_kernel() && !kernels_[kernel].is_closed; }

  Placement choose(const Assignment& assignment, const SectionDraft& draft, const Dependences& after) const {
    if (kernels_.empty()) return {.kernel = next_kernel()};
    const size_t last = next_kernel() - 1;

    if (draft.load().has_tasks) {
      if (const std::optional<size_t> kernel = kernel_with_tasks(after)) return {.kernel = *kernel};
    }

    // A library call far from its place would keep its operands and its result alive for long.
    const bool may_go_there = after.kernel == last || !draft.load().has_library;
    if (is_open(after.kernel) && may_go_there && !after.sections.empty() && pays(draft, after.sections))
      return {.kernel = after.kernel, .joined = after.sections};

    if (!is_open(last)) return {.kernel = next_kernel()};
    const bool must_follow_last = after.kernel > last || (after.kernel == last && !after.sections.empty());
    if (must_follow_last)
      return {.kernel = next_kernel(), .joined = those_that_can_follow(draft, after.sections)};

    if (!after.runs_beside_others && shares_a_pass_with_previous(assignment, draft, last))
      return {.kernel = last, .joined = {section_of_.back()}};
    return {.kernel = last};
  }

  // The earliest of the recent kernels that has tasks, and before which all that is needed is done.
  std::optional<size_t> kernel_with_tasks(const Dependences& after) const {
    const size_t ready = after.sections.empty() ? after.kernel : after.kernel + 1;
    const size_t oldest = next_kernel() - std::min(kernels_to_look_back, next_kernel());
    for (size_t kernel = std::max(ready, oldest); kernel < next_kernel(); ++kernel) {
      if (is_open(kernel) && kernels_[kernel].has_tasks) return kernel;
    }
    return std::nullopt;
  }

  // Whether the assignment and the one before it, in this kernel, can share their pass over memory.
  bool shares_a_pass_with_previous(const Assignment& assignment, const SectionDraft& draft,
                                   size_t kernel) const {
    const size_t section = section_of_.back();
    return sections_[section].kernel == kernel && reduce_the_same_elements(assignments_.back(), assignment) &&
           pays(draft, {section});
  }

  // Nothing depends on a section of the last kernel yet, so it can move on with the assignment that needs it.
  Numbers those_that_can_follow(const SectionDraft& draft, const Numbers& sections) const {
    Numbers followers;
    for (const size_t section : sections) {
      if (sections_[section].draft->has_partials()) continue;
      followers.push_back(section);
      if (!pays(draft, followers)) followers.pop_back();
    }
    return followers;
  }

  // Gives the number of the section that the draft is now part of.
  size_t join(SectionDraft draft, const Placement& placement) {
    if (placement.joined.empty()) {
      sections_.push_back({.draft = std::move(draft), .kernel = placement.kernel});
      return sections_.size() - 1;
    }
    const size_t home = placement.joined.front();
    for (const size_t other : placement.joined) {
      if (other == home) continue;
      for (const size_t member : sections_[other].draft->members()) section_of_[member] = home;
      sections_[home].draft->absorb(*sections_[other].draft);
      sections_[other].draft.reset();
    }
    sections_[home].draft->absorb(draft);
    sections_[home].kernel = placement.kernel;
    return home;
  }

  Section finish(const SectionDraft& draft) {
    Numbers members = draft.members();
    std::ranges::sort(members);
    Section section{.rows = draft.load().rows};
    for (const size_t member : members) section.body.emplace_back(std::move(assignments_[member]));
    return section;
  }

  Nodes& nodes_;
  const Options& options_;
  Hazards hazards_;
  std::vector<Assignment> assignments_;
  // For each assignment.
  Numbers section_of_;
  std::vector<Placed> sections_;
  std::vector<KernelDraft> kernels_;
};

}  // namespace

void fuse(Program& program, const Options& options) {
  rewrite_straight_runs(program.code, [&](Code& run, Code& out) {
    Fuser fuser(program.nodes, options);
    for (Statement& unit : run) fuser.add(unit);
    fuser.emit(out);
  });
}

}  // namespace graft::scheduler
