#include <algorithm>
#include <optional>
#include <unordered_map>

#include "framework/compile/passes.h"
#include "framework/compile/recognise_matmuls.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/ir/straight_runs.h"

namespace graft::compile {
namespace {

using namespace ir;

// A node's whole content as a constant or a view of another node. The iterators are the digits of an address
// in the node, most significant first.
struct Copy {
  Assignment definition;
  std::vector<std::pair<NodeId, int64_t>> versions;  // Of what it reads.

  const Expr& source() const { return definition.value; }
  bool is_alias(const Nodes& nodes) const {
    return source().op == Op::load &&
           nodes[source().access.node].elements() == nodes[definition.target.node].elements() &&
           source().access.subscripts == definition.target.subscripts;
  }
  bool transposes() const {
    return source().op == Op::load && !definition.space.empty() &&
           std::abs(address(source().access).scale(definition.space.size() - 1)) > 1;
  }
};

std::optional<Assignment> in_digit_form(Assignment assignment, const Nodes& nodes) {
  const Expr& value = assignment.value;
  const Node& target = nodes[assignment.target.node];
  const bool is_constant =
      value.op == Op::constant && (target.type == ElementType::f32 || fits_integer(value.number));
  const bool is_view =
      value.op == Op::load && nodes[value.access.node].type == target.type && !gathers(value.access);
  if (!(is_constant || is_view) || assignment.accumulator != Accumulator::set ||
      !covers_target(assignment, nodes))
    return std::nullopt;
  if (is_constant && target.type == ElementType::f32)
    assignment.value.number = static_cast<float>(value.number);
  const Index written = address(assignment.target);
  if (written.offset != 0 || !written.lookups.empty()) return std::nullopt;
  std::vector<size_t> order = iterators_of(assignment);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return written.scale(i); });
  reorder_iterators(assignment, order);
  flatten_accesses(assignment, nodes);
  coalesce_iterators(assignment);
  return assignment;
}

// An iterator that runs across two digits of the address is cut where they meet.
void split_at_digits(Assignment& reader, const std::function<const Access&()>& access,
                     const Extents& digit_strides) {
  for (size_t i = 0; i < reader.space.size(); ++i) {
    for (const int64_t boundary : digit_strides) {
      const int64_t stride = address(access()).scale(i);
      if (stride <= 0 || boundary <= stride || boundary >= stride * reader.space[i]) continue;
      if (boundary % stride == 0 && reader.space[i] % (boundary / stride) == 0)
        split_iterator(reader, i, boundary / stride);
      break;
    }
  }
}

// Each digit of the address as an index of its own, if none carries into the next.
std::optional<std::vector<Index>> to_digits(const Index& position, const Extents& space,
                                            const Extents& digit_extents) {
  const Extents strides = row_major_strides(digit_extents);
  std::vector<Index> digits(strides.size());
  for (size_t digit = 0; digit < strides.size(); ++digit) {
    const auto part = [&](int64_t number) { return number / strides[digit] % digit_extents[digit]; };
    digits[digit].offset = part(position.offset);
    for (size_t i = 0; i < space.size(); ++i)
      digits[digit].scales.push_back(space[i] > 1 ? part(position.scale(i)) : 0);
    const auto [low, high] = range(digits[digit], space);
    if (low < 0 || high >= digit_extents[digit]) return std::nullopt;
  }
  return digits;
}

class Propagator {
 public:
  explicit Propagator(const Nodes& nodes) : nodes_(nodes) {}

  void add(Assignment& assignment) {
    const NodeId node = assignment.target.node;
    if (find(node) != nullptr) start_from_copy(assignment);
    map(assignment, [&](Access& access) {
      const Copy* copy = &access == &assignment.target ? nullptr : find(access.node);
      if (copy != nullptr && copy->is_alias(nodes_) && copy->source().access.node != node)
        access.node = copy->source().access.node;
    });
    if (assignment.engine == Engine::vector) {
      for (size_t which = loads_of(assignment).size(); which-- > 0;) read_through(assignment, which);
      fold_constants(assignment, nodes_);
    }

    ++versions_[node];
    copies_.erase(node);
    if (auto definition = reads(assignment, node) ? std::nullopt : in_digit_form(assignment, nodes_)) {
      Copy& copy = copies_[node] = {std::move(*definition)};
      for_each_read(copy.definition,
                    [&](const Access& read) { copy.versions.emplace_back(read.node, versions_[read.node]); });
    }
  }

 private:
  const Copy* find(NodeId node) {
    const auto found = copies_.find(node);
    const auto is_current = [&](const auto& version) { return versions_[version.first] == version.second; };
    return found != copies_.end() && std::ranges::all_of(found->second.versions, is_current) ? &found->second
                                                                                             : nullptr;
  }

  static std::vector<Expr*> loads_of(Assignment& assignment) {
    return map_reduce(assignment.value, std::vector<Expr*>{}, [](std::vector<Expr*> loads, Expr& expr) {
      if (expr.op == Op::load) loads.push_back(&expr);
      return loads;
    });
  }

  // `x = y; x += e` need not copy first: it is `x = y + e`.
  void start_from_copy(Assignment& assignment) const {
    if (assignment.accumulator == Accumulator::set || assignment.reset ||
        nodes_[assignment.target.node].type != ElementType::f32 ||
        !is_injective(assignment.target, assignment.space) || !covers_target(assignment, nodes_)) {
      return;
    }
    assignment.value = call(accumulator_info(assignment.accumulator).op, load(assignment.target),
                            std::move(assignment.value));
    assignment.accumulator = Accumulator::set;
  }

  void read_through(Assignment& assignment, size_t which) {
    const Access& read = loads_of(assignment)[which]->access;
    const Copy* copy = find(read.node);
    if (copy == nullptr || has_padding(read, assignment.space) || !address(read).lookups.empty()) return;
    if (copy->source().op == Op::constant) {
      *loads_of(assignment)[which] = copy->source();
      return;
    }
    if (reads(copy->definition, assignment.target.node)) return;

    Assignment changed = assignment;
    Expr& leaf = *loads_of(changed)[which];
    const Extents& digit_extents = copy->definition.space;
    split_at_digits(
        changed, [&]() -> const Access& { return leaf.access; }, row_major_strides(digit_extents));
    const auto digits = to_digits(address(leaf.access), changed.space, digit_extents);
    if (!digits) return;
    leaf = copy->source();
    substitute(leaf, *digits);
    const bool was_matmul = is_direct_matmul(assignment, nodes_);
    if (was_matmul ? is_direct_matmul(changed, nodes_) : !copy->transposes() || is_copy(changed))
      assignment = std::move(changed);
  }

  static bool is_copy(const Assignment& assignment) {
    return assignment.value.op == Op::load && assignment.accumulator == Accumulator::set;
  }

  const Nodes& nodes_;
  std::unordered_map<NodeId, Copy> copies_;
  std::unordered_map<NodeId, int64_t> versions_;
};

}  // namespace

void propagate_copies(Program& program) { walk_straight_runs<Propagator>(program); }

}  // namespace graft::compile
