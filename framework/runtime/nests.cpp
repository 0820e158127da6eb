#include "framework/runtime/nests.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "framework/ir/assignment.h"

namespace graft::runtime {
namespace {

using namespace ir;

// The coarsest space that both can be split into: [6, 4] and [2, 12] give [2, 3, 4].
std::optional<Extents> common_refinement(const Extents& a, const Extents& b) {
  if (product(a) != product(b)) return std::nullopt;
  std::set<int64_t> cuts;
  for (const Extents* space : {&a, &b}) {
    int64_t outer = 1;
    for (const int64_t extent : *space) cuts.insert(outer *= extent);
  }
  Extents refined;
  int64_t outer = 1;
  for (const int64_t cut : cuts) {
    if (cut % outer != 0) return std::nullopt;
    refined.push_back(cut / outer);
    outer = cut;
  }
  return refined;
}

void refine(Assignment& assignment, const Extents& space) {
  for (size_t i = 0; i < space.size(); ++i) {
    if (assignment.space[i] != space[i]) split_iterator(assignment, i, assignment.space[i] / space[i]);
  }
}

// How a nest, or an assignment, touches one node.
struct Touch {
  Access access;
  bool is_alike = true;  // All accesses are this one, and values can pass through registers.
  bool is_written = false;
};

template <class F>
void for_each_touch(const Assignment& assignment, const Nodes& nodes, const F& f) {
  const auto touch = [&](const Access& access, bool is_written) {
    const bool is_plain =
        nodes[access.node].type == ElementType::f32 && is_injective(access, assignment.space);
    f(Touch{access, is_plain && !(is_written && assignment.reset), is_written});
  };
  for_each_read(assignment, [&](const Access& access) { touch(access, false); });
  touch(assignment.target, true);
}

bool can_share(const Assignment& assignment) {
  return assignment.engine == Engine::vector && !has_padding(assignment, assignment.space);
}

class NestDraft {
 public:
  NestDraft(Assignment first, const Nodes& nodes) : nodes_(&nodes) { add(std::move(first)); }

  bool must_precede(const Assignment& assignment) const {
    bool must = false;
    for_each_touch(assignment, *nodes_, [&](const Touch& touch) { must |= clash(touch) != nullptr; });
    return must;
  }

  bool try_to_add(Assignment assignment) {
    if (!can_share(assignment) || !can_share(nest.front())) return false;
    const std::optional<Extents> space = common_refinement(nest.front().space, assignment.space);
    if (!space) return false;
    refine(assignment, *space);
    bool is_safe = true;
    for_each_touch(assignment, *nodes_, [&](const Touch& touch) {
      const Touch* known = clash(touch);
      if (known == nullptr) return;
      Assignment earlier{.space = nest.front().space, .target = known->access};
      refine(earlier, *space);
      is_safe &= touch.is_alike && known->is_alike && earlier.target == touch.access;
    });
    if (!is_safe) return false;

    if (nest.front().space != *space) {
      touches_.clear();
      for (Assignment& member : std::exchange(nest, {})) {
        refine(member, *space);
        add(std::move(member));
      }
    }
    add(std::move(assignment));
    return true;
  }

  Nest nest;

 private:
  const Touch* clash(const Touch& touch) const {
    const auto found = touches_.find(touch.access.node);
    return found != touches_.end() && (touch.is_written || found->second.is_written) ? &found->second
                                                                                     : nullptr;
  }

  void add(Assignment assignment) {
    for_each_touch(assignment, *nodes_, [&](const Touch& touch) {
      Touch& known = touches_.try_emplace(touch.access.node, touch).first->second;
      known.is_alike &= touch.is_alike && known.access == touch.access;
      known.is_written |= touch.is_written;
    });
    nest.push_back(std::move(assignment));
  }

  const Nodes* nodes_;
  std::map<NodeId, Touch> touches_;
};

}  // namespace

std::vector<Nest> form_nests(const Code& assignments, const Nodes& nodes) {
  constexpr ptrdiff_t look_back = 6;
  std::vector<NestDraft> drafts;
  for (const Statement& statement : assignments) {
    const auto& assignment = std::get<Assignment>(statement);
    // The nest that it follows has its operands in registers. Any later one will do too.
    const auto oldest = drafts.end() - std::min(look_back, std::ssize(drafts));
    auto first = drafts.end();
    while (first != oldest && !(--first)->must_precede(assignment)) {
    }
    if (std::none_of(first, drafts.end(), [&](NestDraft& draft) { return draft.try_to_add(assignment); }))
      drafts.emplace_back(assignment, nodes);
  }
  std::vector<Nest> nests(drafts.size());
  std::ranges::transform(drafts, nests.begin(), [](NestDraft& draft) { return std::move(draft.nest); });
  return nests;
}

}  // namespace graft::runtime
