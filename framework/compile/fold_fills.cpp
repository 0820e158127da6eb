#include <algorithm>
#include <map>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"

namespace graft::compile {
namespace {

using namespace ir;

class FillFolder {
 public:
  explicit FillFolder(const Nodes& nodes) : nodes_(nodes) {}

  Code fold(Code& code) {
    for (Statement& statement : code) {
      if (auto* assignment = statement.as<Assignment>()) {
        add(std::move(*assignment));
        continue;
      }
      // A call may reach any node through what its function captures.
      const auto calls = [](bool /*found*/, const Call& /*call*/) { return true; };
      if (ir::reduce(statement, false, calls)) release_all();
      iter(statement, [&](const NodeId& node) { release(node); });
      out_.push_back(std::move(statement));
    }
    release_all();
    return std::move(out_);
  }

 private:
  // A node that was reset, and the positions of the accumulations into separate parts of it since.
  struct Parts {
    std::vector<size_t> positions;
    int64_t elements = 0;
  };

  void add(Assignment assignment) {
    const NodeId node = assignment.target.node;
    for_each_read(assignment, [&](const Access& read) { release(read.node); });
    const auto held = held_.find(node);
    if (held != held_.end() && assignment.accumulator != Accumulator::set &&
        held->second.value.is_constant(accumulator_info(assignment.accumulator).neutral)) {
      assignment.reset = true;
    }
    if (overwrites_target(assignment, nodes_)) held_.erase(node);
    if (assignment.reset && writes_each_point(assignment) && covers_target(assignment, nodes_))
      make_set(assignment);
    if (assignment.value.op == Op::constant && !assignment.reset && overwrites_target(assignment, nodes_)) {
      parts_.erase(node);
      held_.emplace(node, std::move(assignment));
      return;
    }
    if (held_.contains(node)) release(node);
    out_.emplace_back(std::move(assignment));
    note_part();
  }

  // The gradient of a split tensor comes in parts. If they fill it, each can simply be set.
  void note_part() {
    const Assignment& last = at(out_.size() - 1);
    const NodeId node = last.target.node;
    if (last.reset) parts_[node] = {};
    const auto found = parts_.find(node);
    if (found == parts_.end()) return;
    Parts& parts = found->second;
    const auto fits_beside = [&](size_t other) {
      return at(other).accumulator == last.accumulator && writes_apart(at(other), last);
    };
    const bool fits = parts.positions.size() < max_parts && writes_each_point(last) &&
                      std::ranges::all_of(parts.positions, fits_beside);
    parts.positions.push_back(out_.size() - 1);
    parts.elements += product(last.space);
    const bool is_filled = fits && parts.elements == nodes_[node].elements();
    for (size_t i = 0; is_filled && i < parts.positions.size(); ++i) make_set(at(parts.positions[i]));
    if (is_filled || !fits) parts_.erase(found);
  }

  Assignment& at(size_t position) { return std::get<Assignment>(out_[position]); }

  void make_set(Assignment& assignment) const {
    const AccumulatorInfo& accumulator = accumulator_info(assignment.accumulator);
    const bool on_integers = holds_integers(nodes_[assignment.target.node].type) &&
                             gives_integer(assignment.value, nodes_) && works_on_integers(accumulator.op);
    const double neutral = on_integers ? to_integer(accumulator.neutral) : accumulator.neutral;
    assignment.value = call(accumulator.op, constant(neutral), std::move(assignment.value));
    assignment.value.on_integers = on_integers;
    assignment.accumulator = Accumulator::set;
    assignment.reset = false;
    fold_constants(assignment, nodes_);
  }

  // From here on, all of the node must hold what the code says.
  void release(NodeId node) {
    parts_.erase(node);
    if (auto held = held_.extract(node)) out_.emplace_back(std::move(held.mapped()));
  }
  void release_all() {
    parts_.clear();
    while (!held_.empty()) release(held_.begin()->first);
  }

  static constexpr size_t max_parts = 64;  // Each is compared with all before it.

  const Nodes& nodes_;
  std::map<NodeId, Assignment> held_;
  std::map<NodeId, Parts> parts_;
  Code out_;
};

}  // namespace

void fold_fills(Program& program) {
  map(program.code, [&](Code& code) { code = FillFolder(program.nodes).fold(code); });
}

}  // namespace graft::compile
