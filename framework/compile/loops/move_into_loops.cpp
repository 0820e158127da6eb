// Computes a sequence one round at a time, inside the loop that reads it. The whole of it is then never
// written to memory and fetched again.
//
//   y[b, t, i] = x[b, t, i] + bias[i]              for t:
//   for t:                                  =>       y[b, i] = x[b, t, i] + bias[i]
//     h[b, i] += y[b, t, i]                          h[b, i] += y[b, i]
//
// Needs: flat code, with copies read through. It takes loops at the top level whose bodies hold only
// assignments. Nothing else may use y, and each round may read only its own part.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "framework/compile/loops/plain_loops.h"
#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

// Whether round t is at position t of the axis, and no round beyond its end.
bool walks_with(const Subscript& subscript, const Loop& loop) {
  const Index& index = subscript.index;
  if (index.lookups.size() != 1 || index.offset != 0 || subscript.extent != loop.count) return false;
  const Lookup& lookup = index.lookups.front();
  const bool has_iterators = std::ranges::any_of(index.scales, [](int64_t scale) { return scale != 0; });
  return !has_iterators && lookup.source.node == loop.counter && lookup.scale == 1;
}

// How far the access moves from round to round, if the counter is all that it looks up.
std::optional<int64_t> round_stride(const Access& access, const Extents& space, const Loop& loop) {
  std::optional<int64_t> stride;
  for (const Subscript& subscript : access.subscripts) {
    if (!is_checked(subscript, space)) continue;
    if (stride || !walks_with(subscript, loop)) return std::nullopt;
    stride = subscript.stride;
  }
  return stride;
}

// Where the access lies in a node that lacks the axis of the rounds. Nothing if it reaches another round.
std::optional<Index> address_in_round(const Access& access, const Extents& space, const Loop& loop,
                                      int64_t stride) {
  if (round_stride(access, space, loop) != stride) return std::nullopt;
  const int64_t period = stride * loop.count;
  const Index whole = address(access);
  // What the axes before that of the rounds add to the address, and those after it.
  Index outer{.offset = whole.offset / period};
  Index inner{.offset = whole.offset % period};
  for (size_t i = 0; i < space.size(); ++i) {
    outer.scales.push_back(whole.scale(i) / period);
    inner.scales.push_back(whole.scale(i) % period);
  }
  const auto [low, high] = range(inner, space);
  if (low < 0 || high >= stride) return std::nullopt;
  return inner.add(outer, stride);
}

// One round of the assignment: the counter takes the place of an iterator.
std::optional<Assignment> for_one_round(Assignment assignment, size_t iterator, const Loop& loop) {
  const auto checks_it = [&](const Subscript& subscript) {
    return subscript.index.scale(iterator) != 0 && is_checked(subscript, assignment.space);
  };
  if (any_part(assignment, checks_it)) return std::nullopt;
  map(assignment, [&](Access& access) {
    const int64_t stride = stride_along(access, iterator);
    if (stride != 0) access.subscripts.push_back(round_subscript(loop, stride));
  });
  std::vector<size_t> others = iterators_of(assignment);
  std::erase(others, iterator);
  reorder_iterators(assignment, others);
  return assignment;
}

// A loop may have few rows for the threads, and must not come to fetch more than it did, or piecemeal.
bool is_cheap_in_a_loop(const Assignment& assignment, size_t iterator) {
  int sequences = 0;
  bool is_cheap = true;
  iter(assignment.value, [&](const Expr& expr) {
    is_cheap &= expr.indices.empty() && op_info(expr.op).cost == OpCost::light;
    if (!expr.is_load()) return;
    const int64_t stride = stride_along(expr.access, iterator);
    is_cheap &= stride == 0 || stride > 1;
    sequences += stride != 0 ? 1 : 0;
  });
  const auto runs_backwards = [&](const Access& access) { return stride_along(access, iterator) < 0; };
  return is_cheap && sequences <= 1 && !any_part(assignment, runs_backwards);
}

class LoopFeeder {
 public:
  explicit LoopFeeder(Program& program)
      : code_(program.code), nodes_(program.nodes), uses_(code_), homes_(code_.size()) {}

  // From the end, so that a statement can follow the one that reads it.
  void run() {
    size_t next_call = code_.size();
    for (size_t position = code_.size(); position-- > 0;) {
      homes_[position] = position;
      if (contains<Call>(code_[position])) next_call = position;
      const std::optional<size_t> loop = reading_loop(position);
      if (!loop || next_call < *loop || !keeps_operands(position, *loop)) continue;
      if (try_to_move(std::get<Assignment>(code_[position]), std::get<Loop>(code_[*loop])))
        homes_[position] = *loop;
    }
    Code kept;
    for (size_t position = 0; position < code_.size(); ++position) {
      if (homes_[position] == position) kept.push_back(std::move(code_[position]));
    }
    code_ = std::move(kept);
  }

 private:
  // The position of the one loop that reads what the statement sets.
  std::optional<size_t> reading_loop(size_t position) const {
    const auto* assignment = code_[position].as<Assignment>();
    if (assignment == nullptr || assignment->accumulator != Accumulator::set) return std::nullopt;
    const NodeId node = assignment->target.node;
    const std::span<const Use> uses = uses_.of(node);
    if (nodes_[node].storage != Storage::temporary || uses.size() < 2) return std::nullopt;
    if (uses.front().position != position || !uses.front().writes) return std::nullopt;
    const size_t loop = homes_[uses.back().position];
    const auto reads_there = [&](const Use& use) { return !use.writes && homes_[use.position] == loop; };
    if (!std::ranges::all_of(uses.subspan(1), reads_there) || !is_loop_of_assignments(code_[loop]))
      return std::nullopt;
    return loop;
  }

  bool keeps_operands(size_t position, size_t loop) const {
    const auto comes_between = [&](const Use& use) {
      return use.writes && use.position > position && use.position <= loop;
    };
    bool keeps = true;
    for_each_read(std::get<Assignment>(code_[position]), [&](const Access& read) {
      keeps &= std::ranges::none_of(uses_.of(read.node), comes_between);
    });
    return keeps;
  }

  bool try_to_move(const Assignment& assignment, Loop& loop) {
    if (!writes_each_point(assignment) || !covers_target(assignment, nodes_)) return false;
    for (size_t i = 0; i < assignment.space.size(); ++i) {
      if (assignment.space[i] != loop.count || !is_cheap_in_a_loop(assignment, i)) continue;
      std::optional<Assignment> round = for_one_round(assignment, i, loop);
      if (round && try_to_insert(std::move(*round), stride_along(assignment.target, i), loop)) return true;
    }
    return false;
  }

  // Puts the assignment before its first reader, and gives its target room for just one round.
  bool try_to_insert(Assignment round, int64_t stride, Loop& loop) {
    const NodeId whole = round.target.node;
    const int64_t elements = nodes_[whole].elements() / loop.count;
    const Extents dims = round.space;
    Code body = loop.body;
    const auto reads_it = [&](const Statement& statement) { return mentions(statement, whole); };
    body.insert(std::ranges::find_if(body, reads_it), std::move(round));

    bool stays_in_round = stride > 0;
    for (Statement& statement : body) {
      auto& assignment = std::get<Assignment>(statement);
      map(assignment, [&](Access& access) {
        if (access.node != whole || !stays_in_round) return;
        const std::optional<Index> index = address_in_round(access, assignment.space, loop, stride);
        stays_in_round = index.has_value();
        if (index) access.subscripts = {{.index = *index, .extent = elements}};
      });
    }
    if (!stays_in_round) return false;
    nodes_[whole].dims = dims;
    loop.body = std::move(body);
    return true;
  }

  Code& code_;
  Nodes& nodes_;
  Uses uses_;
  // For each statement, the position of the loop that it went into, or else its own.
  std::vector<size_t> homes_;
};

}  // namespace

void move_into_loops(Program& program) {
  if (std::ranges::any_of(program.code, is_loop_of_assignments)) LoopFeeder(program).run();
}

}  // namespace graft::compile
