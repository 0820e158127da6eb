// Loop fusion within a section. A library call or a quantisation is a nest of its own. Vector assignments
// share one loop wherever each point depends only on the same point of those before it.
//
//   h[n] = exp(x[n])              for n < 800                for b < 8, i < 100:
//   y[b, i] = h[b, i] + c[i]      for b < 8, i < 100    =>     h[b, i] = exp(x[b, i])
//                                                              y[b, i] = h[b, i] + c[i]

#include "framework/schedule/form_nests.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/ir/quantise.h"
#include "framework/schedule/shifts.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// How many of the latest nests an assignment tries to join. It keeps the time to compile linear.
constexpr size_t nests_to_try = 6;

// The coarsest space that both can be split into: [6, 4] and [2, 12] give [2, 3, 4].
std::optional<Extents> common_refinement(const Extents& a, const Extents& b) {
  if (product(a) != product(b)) return std::nullopt;
  std::set<int64_t> cuts;
  for (const Extents* space : {&a, &b}) {
    int64_t outer = 1;
    for (const int64_t extent : *space) {
      outer *= extent;
      cuts.insert(outer);
    }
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

bool is_one_float_per_point(const Access& access, const Extents& space, const Nodes& nodes) {
  return holds_full_floats(nodes[access.node].type) && is_injective(access, space);
}

// How an assignment touches one node.
struct Touch {
  const Access& access;
  // Values can pass through registers.
  bool is_alike = true;
  bool is_written = false;
};

// How a whole nest does.
struct Touches {
  Access access;
  // All accesses are this one or lie wholly apart from it, and values can pass through registers.
  bool is_alike = true;
  bool is_written = false;
  Shifts shifts;
};

template <class F>
void for_each_touch(const Assignment& assignment, const Nodes& nodes, const F& f) {
  for_each_read(assignment, [&](const Access& read) {
    f(Touch{.access = read, .is_alike = is_one_float_per_point(read, assignment.space, nodes)});
  });
  f(Touch{
      .access = assignment.target, .is_alike = writes_to_registers(assignment, nodes), .is_written = true});
}

bool can_share_a_loop(const Assignment& assignment, const Nodes& nodes) {
  return assignment.engine == Engine::vector && !has_padding(assignment, assignment.space) &&
         !needs_64_bits(assignment, nodes);
}

class NestDraft {
 public:
  NestDraft(Assignment first, const Nodes& nodes) : nodes_(&nodes) { add(std::move(first)); }

  bool must_precede(const Assignment& assignment) const {
    bool must = clash(assignment.target.node, /*is_written=*/true) != nullptr;
    for_each_read(assignment,
                  [&](const Access& read) { must |= clash(read.node, /*is_written=*/false) != nullptr; });
    return must;
  }

  bool try_to_add(const Assignment& assignment) {
    if (!can_share_a_loop(assignment, *nodes_) || !can_share_a_loop(nest_.front(), *nodes_)) return false;
    // A scatter would drag a loop that it has nothing to do with onto tiles, and into its own order.
    if ((scatters_ || gathers(assignment.target)) && !must_precede(assignment)) return false;
    const std::optional<Extents> space = common_refinement(nest_.front().space, assignment.space);
    if (!space) return false;
    Assignment refined = assignment;
    refine(refined, *space);
    if (!depends_only_on_same_point(refined, *space)) return false;
    refine_members(*space);
    add(std::move(refined));
    return true;
  }

  void add_to_quantisation(const Assignment& assignment) { add(assignment); }

  runtime::Nest finish() && { return std::move(nest_); }

 private:
  // How the nest touches the same node, if one of the two writes it.
  const Touches* clash(NodeId node, bool is_written) const {
    const auto found = touches_.find(node);
    if (found == touches_.end()) return nullptr;
    const Touches& known = found->second;
    return is_written || known.is_written ? &known : nullptr;
  }

  bool depends_only_on_same_point(const Assignment& assignment, const Extents& space) const {
    bool is_same = true;
    for_each_touch(assignment, *nodes_, [&](const Touch& touch) {
      const Touches* known = clash(touch.access.node, touch.is_written);
      if (known == nullptr) return;
      Assignment earlier{.space = nest_.front().space, .target = known->access};
      refine(earlier, space);
      Shifts shifts = known->shifts;
      is_same &= touch.is_alike && known->is_alike && shifts.add(touch.access, earlier.target, space);
    });
    return is_same;
  }

  void refine_members(const Extents& space) {
    if (nest_.front().space == space) return;
    touches_.clear();
    for (Assignment& member : std::exchange(nest_, {})) {
      refine(member, space);
      add(std::move(member));
    }
  }

  void add(Assignment assignment) {
    for_each_touch(assignment, *nodes_, [&](const Touch& touch) {
      const auto [entry, is_new] = touches_.try_emplace(touch.access.node);
      Touches& known = entry->second;
      if (is_new) known.access = touch.access;
      known.is_alike =
          known.is_alike && touch.is_alike && known.shifts.add(touch.access, known.access, assignment.space);
      known.is_written |= touch.is_written;
    });
    scatters_ |= gathers(assignment.target);
    nest_.push_back(std::move(assignment));
  }

  const Nodes* nodes_;
  runtime::Nest nest_;
  bool scatters_ = false;
  std::map<NodeId, Touches> touches_;
};

// The best is the last nest that the assignment must follow, which has its operands in registers. Any later
// one will do too.
bool join_a_nest(const Assignment& assignment, std::vector<NestDraft>& drafts) {
  const size_t oldest = drafts.size() - std::min(nests_to_try, drafts.size());
  size_t first = drafts.size();
  while (first > oldest) {
    --first;
    if (drafts[first].must_precede(assignment)) break;
  }
  for (size_t i = first; i < drafts.size(); ++i) {
    if (drafts[i].try_to_add(assignment)) return true;
  }
  return false;
}

}  // namespace

bool writes_to_registers(const Assignment& assignment, const Nodes& nodes) {
  if (quantise_step(assignment) == QuantiseStep::rotate) return true;
  return assignment.engine == Engine::vector && !assignment.reset && !needs_64_bits(assignment, nodes) &&
         is_one_float_per_point(assignment.target, assignment.space, nodes);
}

std::vector<runtime::Nest> form_nests(const Code& assignments, const Nodes& nodes) {
  std::vector<NestDraft> drafts;
  for (const Statement& statement : assignments) {
    const auto& assignment = std::get<Assignment>(statement);
    if (continues_quantisation(assignment)) {
      drafts.back().add_to_quantisation(assignment);
    } else if (!join_a_nest(assignment, drafts)) {
      drafts.emplace_back(assignment, nodes);
    }
  }
  std::vector<runtime::Nest> nests;
  nests.reserve(drafts.size());
  for (NestDraft& draft : drafts) nests.push_back(std::move(draft).finish());
  return nests;
}

}  // namespace graft::scheduler
