// Saves the pass over memory that fills a node with a number, such as the zeroing of a gradient. A fill is
// held back until its node is next used. If that use accumulates into it, the two become one statement.
//
//   g = 0;  ...;  g[j] += d[i, j]                 =>      g[j] =+ d[i, j]          (a reset)
//   g = 0;  ...;  g[i] += d[i]                    =>      g[i] = d[i]              (each element once)
//   g = 0;  g[i] += a[i];  g[n + i] += b[i]       =>      g[i] = a[i];  g[n + i] = b[i]
//   y = 0;  y[i] = a[i];  y[n + i] = b[i]         =>      y[i] = a[i];  y[n + i] = b[i]
//
// The last two are the gradient of a split tensor and a joined result. They hold if the parts make up the
// whole.
//
// Needs: flat code, in which reads are separate from writes.

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/forward_transform.h"
#include "framework/ir/integers.h"

namespace graft::compile {
namespace {

using namespace ir;

// Each part of a node is compared with all before it, so this bounds the time to compile.
constexpr size_t max_parts = 64;

// The writes to separate parts of a node since it was reset or filled, which nothing has read yet.
struct PartsSinceReset {
  std::optional<size_t> fill;     // Its position, if the parts are set.
  std::vector<size_t> positions;  // In the rewritten code.
  int64_t elements = 0;
};

struct PendingFills {
  std::map<NodeId, Assignment> held;
  std::map<NodeId, PartsSinceReset> parts;

  // From here on, all of the node must hold what the code says.
  void release(NodeId node, Code& out) {
    parts.erase(node);
    if (auto fill = held.extract(node)) out.emplace_back(std::move(fill.mapped()));
  }

  void release_all(Code& out) {
    parts.clear();
    while (!held.empty()) release(held.begin()->first, out);
  }

  // Whether the fill that is held for the assignment's target is just what a reset would write.
  bool holds_reset_of(const Assignment& assignment) const {
    const auto fill = held.find(assignment.target.node);
    if (fill == held.end() || assignment.accumulator == Accumulator::set) return false;
    return fill->second.value.is_constant(accumulator_info(assignment.accumulator).neutral);
  }
};

// `x =+ e` becomes `x = 0 + e`, which folds to `x = e`.
void accumulate_onto_neutral(Assignment& assignment, const Nodes& nodes) {
  const AccumulatorInfo& accumulator = accumulator_info(assignment.accumulator);
  const ElementType type = nodes[assignment.target.node].type;
  Expr& value = assignment.value;
  if (accumulates_on_integers(assignment.accumulator, type, gives_integer(value, nodes))) {
    const Expr neutral = integer_constant(integer_neutral(assignment.accumulator, type));
    value = call_on_integers(accumulator.op, neutral, std::move(value));
    value.is_i64 = type == ElementType::i64 || has_i64_argument(value, nodes);
  } else {
    value = call(accumulator.op, constant(accumulator.neutral), std::move(value));
  }
  assignment.accumulator = Accumulator::set;
  assignment.reset = false;
  fold_constants(assignment, nodes);
}

class FoldFills : public ForwardTransform<FoldFills, PendingFills> {
 public:
  explicit FoldFills(const Nodes& nodes) : nodes_(nodes) {}

  void assignment(Assignment assignment, PendingFills& pending, Code& out) const {
    const NodeId node = assignment.target.node;
    for_each_read(assignment, [&](const Access& read) { pending.release(read.node, out); });
    if (pending.holds_reset_of(assignment)) assignment.reset = true;
    if (assignment.reset && writes_each_point(assignment) && covers_target(assignment, nodes_))
      accumulate_onto_neutral(assignment, nodes_);

    if (overwrites_target(assignment, nodes_)) {
      pending.held.erase(node);
      const bool is_fill = assignment.value.is_constant() && !assignment.reset;
      if (is_fill) {
        pending.parts.erase(node);
        pending.held.emplace(node, std::move(assignment));
        return;
      }
    }
    if (pending.held.contains(node)) {
      pending.release(node, out);
      // A temporary keeps its fill, which tells later passes that its life begins here.
      const bool may_lose_fill = nodes_[node].storage != Storage::temporary;
      if (may_lose_fill && assignment.accumulator == Accumulator::set)
        pending.parts[node] = {.fill = out.size() - 1};
    }
    out.emplace_back(std::move(assignment));
    note_last_as_part(pending, out);
  }

  static void barrier(const Statement& statement, PendingFills& pending, Code& out) {
    // A call may reach any node through what its function captures.
    if (contains<Call>(statement)) pending.release_all(out);
    iter(statement, [&](const NodeId& node) { pending.release(node, out); });
  }

  static void end_of_sequence(PendingFills& pending, Code& out) { pending.release_all(out); }

 private:
  void note_last_as_part(PendingFills& pending, Code& out) const {
    const auto at = [&](size_t position) -> Assignment& { return std::get<Assignment>(out[position]); };
    const Assignment& last = at(out.size() - 1);
    const NodeId node = last.target.node;
    if (last.reset) pending.parts[node] = {};
    if (!pending.parts.contains(node)) return;

    PartsSinceReset& parts = pending.parts[node];
    const auto fits_beside = [&](size_t other) {
      return at(other).accumulator == last.accumulator && writes_apart(at(other), last);
    };
    const bool is_another_part = parts.positions.size() < max_parts && writes_each_point(last) &&
                                 std::ranges::all_of(parts.positions, fits_beside);
    if (!is_another_part) {
      pending.parts.erase(node);
      return;
    }

    parts.positions.push_back(out.size() - 1);
    parts.elements += product(last.space);
    if (parts.elements != nodes_[node].elements()) return;
    if (parts.fill) {
      drop_statement(*parts.fill, pending, out);
    } else {
      for (const size_t position : parts.positions) accumulate_onto_neutral(at(position), nodes_);
    }
    pending.parts.erase(node);
  }

  static void drop_statement(size_t dropped, PendingFills& pending, Code& out) {
    out.erase(out.begin() + static_cast<ptrdiff_t>(dropped));
    for (auto& [node, parts] : pending.parts) {
      if (parts.fill && *parts.fill > dropped) --*parts.fill;
      for (size_t& position : parts.positions) position -= position > dropped ? 1 : 0;
    }
  }

  const Nodes& nodes_;
};

}  // namespace

void fold_fills(Program& program) { FoldFills(program.nodes).run(program.code); }

}  // namespace graft::compile
