#include <set>
#include <utility>

#include "framework/ir/assignment.h"
#include "framework/ir/hazards.h"
#include "framework/ir/straight_runs.h"
#include "framework/schedule/passes.h"
#include "framework/schedule/section_draft.h"

namespace graft::scheduler {
namespace {

using namespace ir;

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

// Places the assignments of one straight run in kernels. Each joins the sections that it depends on, in the
// latest kernel that has any, if that pays. Else it starts a section in the last kernel, or in a new one.
class Fuser {
 public:
  Fuser(Nodes& nodes, const Options& options) : nodes_(nodes), options_(options) {}

  // A block is a candidate subgraph: none of it starts before all that it reads is there, so it stays
  // together.
  void add(Statement& unit) {
    size_t floor = 0;
    iter(unit, [&](const Assignment& assignment) { floor = latest_kernel_before(assignment, floor); });
    if (must_follow(unit, floor)) ++floor;
    map(unit, [&](Assignment& assignment) { place(std::move(assignment), floor); });
  }

  void emit(Code& out) {
    std::vector<Code> kernels(is_closed_.size());
    for (Placed& section : placed_) {
      if (!section.draft) continue;
      std::vector<size_t> members = section.draft->members();
      std::ranges::sort(members);
      Code body;
      for (const size_t member : members) body.emplace_back(std::move(assignments_[member]));
      kernels[section.kernel].emplace_back(Section{section.draft->load().rows, std::move(body)});
    }
    for (Code& sections : kernels) {
      if (sections.empty()) continue;
      const NodeId name = nodes_.add({.storage = Storage::function});
      out.emplace_back(Function{.name = name, .body = std::move(sections), .is_kernel = true});
      out.emplace_back(Call{.callee = name});
    }
  }

 private:
  // Each sum into one node is compared with all that run beside it.
  static constexpr size_t max_beside = 128;

  struct Placed {
    std::optional<SectionDraft> draft;  // Gone once another has absorbed it.
    size_t kernel = 0;
  };

  std::vector<size_t> sections_before(const Assignment& assignment, size_t kernel) const {
    std::set<size_t> sections;
    for (const size_t earlier : hazards_.before(assignment)) {
      if (placed_[section_of_[earlier]].kernel == kernel) sections.insert(section_of_[earlier]);
    }
    return {sections.begin(), sections.end()};
  }

  size_t latest_kernel_before(const Assignment& assignment, size_t floor) const {
    for (const size_t earlier : hazards_.before(assignment))
      floor = std::max(floor, placed_[section_of_[earlier]].kernel);
    return floor;
  }

  // Whether the block's root cannot join this kernel, so that what it embeds had better not either.
  bool must_follow(const Statement& unit, size_t kernel) const {
    const auto* block = unit.as<Block>();
    if (block == nullptr || block->body.size() == 1) return false;
    const auto& root = std::get<Assignment>(block->body.back());
    const SectionDraft draft(root, 0, nodes_, options_.machine);
    std::vector<size_t> sections = sections_before(root, kernel);
    std::erase_if(sections, [&](size_t each) { return draft.can_run_beside(*placed_[each].draft); });
    return root.engine == Engine::vector && !sections.empty() && !pays(draft, sections);
  }

  void place(Assignment assignment, size_t floor) {
    const size_t number = assignments_.size();
    SectionDraft draft(assignment, number, nodes_, options_.machine);
    const size_t kernel = latest_kernel_before(assignment, floor);
    std::vector<size_t> sections = sections_before(assignment, kernel);
    const bool has_room = sections.size() < max_beside;
    const size_t beside = std::erase_if(
        sections, [&](size_t each) { return has_room && draft.can_run_beside(*placed_[each].draft); });
    if (beside > 0) {
      hazards_.add_beside(assignment, number);
    } else {
      hazards_.add(assignment, number);
    }
    // A library call far from its place would keep its operands and its result alive for long.
    const bool may_go_back = assignment.engine == Engine::vector;
    assignments_.push_back(std::move(assignment));
    section_of_.push_back(0);

    const bool is_alone = !options_.fuse || cost::needs_whole_kernel(draft.load(), options_.machine);
    const size_t last = is_closed_.size() - 1;
    const auto is_open = [&](size_t which) {
      return !is_alone && which < is_closed_.size() && !is_closed_[which];
    };
    if (is_open(kernel) && !sections.empty() && (may_go_back || kernel == last) && pays(draft, sections)) {
      join(std::move(draft), sections, kernel);
    } else if (is_open(last) && (kernel < last || (kernel == last && sections.empty()))) {
      const bool joins_sibling = beside == 0 && is_sibling_of_last(draft, last);
      join(std::move(draft), joins_sibling ? std::vector{section_of_[number - 1]} : std::vector<size_t>{},
           last);
    } else {
      const std::vector<size_t> companions =
          is_open(last) ? those_that_can_follow(draft, sections) : std::vector<size_t>{};
      is_closed_.push_back(is_alone);
      join(std::move(draft), companions, last + 1);
    }
  }

  // Whether the newest assignment and the one before it, in this kernel, can share their pass over memory.
  bool is_sibling_of_last(const SectionDraft& draft, size_t kernel) const {
    if (assignments_.size() < 2) return false;
    const size_t before = assignments_.size() - 2;
    const size_t section = section_of_[before];
    return placed_[section].kernel == kernel &&
           reduce_the_same_elements(assignments_[before], assignments_.back()) && pays(draft, {section});
  }

  bool pays(const SectionDraft& draft, const std::vector<size_t>& sections) const {
    std::vector<const SectionDraft*> drafts(sections.size());
    std::ranges::transform(sections, drafts.begin(), [&](size_t each) { return &*placed_[each].draft; });
    return draft.pays_to_join(drafts, options_.machine);
  }

  // Nothing depends on a section of the last kernel yet, so it can move on with the assignment that needs it.
  std::vector<size_t> those_that_can_follow(const SectionDraft& draft,
                                            const std::vector<size_t>& sections) const {
    std::vector<size_t> followers;
    for (const size_t section : sections) {
      followers.push_back(section);
      if (placed_[section].draft->has_partials() || !pays(draft, followers)) followers.pop_back();
    }
    return followers;
  }

  void join(SectionDraft draft, const std::vector<size_t>& sections, size_t kernel) {
    const size_t home = sections.empty() ? placed_.size() : sections.front();
    section_of_.back() = home;
    if (sections.empty()) {
      placed_.push_back({std::move(draft), kernel});
      return;
    }
    for (const size_t other : sections) {
      if (other == home) continue;
      for (const size_t member : placed_[other].draft->members()) section_of_[member] = home;
      placed_[home].draft->absorb(*std::exchange(placed_[other].draft, std::nullopt));
    }
    placed_[home].draft->absorb(std::move(draft));
    placed_[home].kernel = kernel;
  }

  Nodes& nodes_;
  const Options& options_;
  Hazards hazards_;
  std::vector<Assignment> assignments_;
  std::vector<size_t> section_of_;
  std::vector<Placed> placed_;
  std::vector<bool> is_closed_;  // For each kernel, whether it takes nothing more.
};

// A temporary is local to kernels if each section that touches it first overwrites it, slice by slice.
void declare_locals(Program& program) {
  const Nodes& nodes = program.nodes;
  PerNode<char> escapes(nodes.size());
  const auto escape = [&](const NodeId& node) { escapes[node] = 1; };
  iter(program.code,
       Match{[&](const Section& section) {
               std::unordered_map<NodeId, bool> is_written;
               iter(section, [&](const Assignment& assignment) {
                 const NodeId target = assignment.target.node;
                 for_each_read(assignment, [&](const Access& read) {
                   if (!is_written[read.node]) escape(read.node);
                 });
                 const bool is_sliced =
                     section.rows == 1 ||
                     is_whole(row_window(assignment.target, assignment.space), nodes[target]);
                 if (!is_sliced || !(is_written[target] || overwrites_target(assignment, nodes)))
                   escape(target);
                 is_written[target] = true;
               });
             },
             [&](const Call& call) { iter(call, escape); },
             [&](const Exchange& exchange) { iter(exchange, escape); },
             [&](const When& when) { escape(when.condition); }});
  map(program.code, [&](Function& function) {
    if (!function.is_kernel) return;
    iter(function.body, [&](const Assignment& assignment) {
      const NodeId target = assignment.target.node;
      if (escapes[target] == 0 && nodes[target].storage == Storage::temporary)
        function.locals.push_back(target);
    });
    std::ranges::sort(function.locals);
    function.locals.erase(std::ranges::unique(function.locals).begin(), function.locals.end());
  });
}

}  // namespace

void fuse(Program& program, const Options& options) {
  rewrite_straight_runs(program.code, [&](Code& run, Code& out) {
    Fuser fuser(program.nodes, options);
    for (Statement& unit : run) fuser.add(unit);
    fuser.emit(out);
  });
  declare_locals(program);
}

}  // namespace graft::scheduler
