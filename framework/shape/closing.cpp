// Closes the shapes that no constraint determines. Broadcasting allows a bias many shapes, so it stays open
// until one is asked for. It then takes the output and input axes of what it is used with:
//
//   b = param("b");  y = x + b  with x of n|256      =>      b is 256, and y is n|256
//
// The open declared shapes that a shape waits for are its *sources*.

#include <algorithm>
#include <set>

#include "framework/base/error.h"
#include "framework/shape/solver.h"

namespace graft::shape {
namespace {

// Whether the row is not known to have more than one element.
bool is_single(const OpenRow& row) {
  return !row || std::ranges::all_of(*row, [](const Axis& axis) { return axis.size == 1; });
}

// Whether the declared outputs are all the other's axes already, so that its inputs must not be added again.
bool spells_out(const OpenShape& declared, const OpenShape& other) {
  if (!declared.output || !other.is_closed()) return false;
  return std::ranges::equal(*declared.output, other.closed().axes(), {}, &Axis::size, &Axis::size);
}

// Gives the row, or its open sizes, those of the other, aligned right.
void fill_from(const Row& other, OpenRow& row) {
  if (!row) row = other;
  for (size_t from_end = 1; from_end <= std::min(row->size(), other.size()); ++from_end) {
    Axis& axis = (*row)[row->size() - from_end];
    if (axis.size == inferred) axis = other[other.size() - from_end];
  }
}

// Shapes that are still to be looked at. Each comes up once, the latest first.
class Worklist {
 public:
  explicit Worklist(ShapeId first) { add(first); }

  void add(ShapeId id) {
    if (seen_.insert(id).second) stack_.push_back(id);
  }
  void add_all(const std::vector<ShapeId>& ids) {
    for (const ShapeId id : ids) add(id);
  }
  bool has_seen(ShapeId id) const { return seen_.contains(id); }
  bool empty() const { return stack_.empty(); }
  ShapeId take() {
    const ShapeId id = stack_.back();
    stack_.pop_back();
    return id;
  }

 private:
  std::set<ShapeId> seen_;
  std::vector<ShapeId> stack_;
};

}  // namespace

Shape Solver::close(ShapeId id) {
  while (!known(id).is_closed()) {
    const std::vector<ShapeId> sources = open_sources(id);
    if (!close_some(sources)) fail_undetermined(sources.empty() ? id : sources.front());
  }
  return known(id).closed();
}

void Solver::close_members(ConstraintId id) {
  for (const ShapeId member : constraints_[id].members) {
    if (!known(member).is_closed()) close(member);
  }
}

// In the order of their first uses.
std::vector<ShapeId> Solver::open_sources(ShapeId id) const {
  std::vector<ShapeId> sources;
  for (Worklist pending(id); !pending.empty();) {
    const ShapeId current = pending.take();
    const Entry& entry = entries_[current];
    if (entry.shape.is_closed()) continue;
    if (entry.definition) pending.add_all(members(*entry.definition));
    if (!entry.is_declared) continue;
    sources.push_back(current);
    for (const ConstraintId use : entry.open_constraints) pending.add_all(members(use));
  }
  std::ranges::sort(sources, {}, [&](ShapeId source) {
    const std::vector<ConstraintId>& uses = entries_[source].open_constraints;
    const ConstraintId first_use = uses.empty() ? 0 : uses.front();
    return std::pair(first_use, source);
  });
  return sources;
}

// Takes the least doubtful step that there is. Gives false if there is none.
bool Solver::close_some(const std::vector<ShapeId>& sources) {
  for (const Doubt accepted : {Doubt::none, Doubt::open_operand}) {
    bool progress = false;
    for (const ShapeId source : sources) progress |= close_from_uses(source, accepted);
    if (progress) return true;
  }
  // A spec may yet determine a source once another is closed, so those that reach one close one by one.
  for (const ShapeId source : sources) {
    if (close_from_uses(source, Doubt::spec)) return true;
  }
  // Last, the result of a spec takes the shape of its own uses, and the spec hands that back to the source.
  for (const ShapeId source : sources) {
    for (const ConstraintId use : entries_[source].open_constraints) {
      if (has_spec(use) && close_from_uses(members(use)[result_member], Doubt::spec)) return true;
    }
  }
  return false;
}

// Gives whether that told anything new.
bool Solver::close_from_uses(ShapeId source, Doubt accepted) {
  OpenShape shape = known(source);
  if (shape.is_closed()) return false;
  const Uses uses = uses_of(source);
  if (uses.doubt > accepted) return false;
  // An output row that nothing mentions is taken for empty only beside a known input row, and not before a
  // spec has had its say.
  const bool output_is_unknown = !shape.output && !uses.joined.output;
  if (output_is_unknown && (!shape.input || uses.doubt == Doubt::spec)) return false;

  for (const auto row : rows) {
    const OpenRow& joined = uses.joined.*row;
    if (!entries_[source].is_declared && is_single(joined)) continue;
    fill_from(joined.value_or(Row{}), shape.*row);
  }
  if (shape == known(source)) return false;
  entries_[source].shape = std::move(shape);
  propagate(entries_[source].open_constraints);
  return true;
}

// Joins the shapes that the source is broadcast with. A use with scalars alone tells nothing, so the uses of
// its result count instead: in `x + 2 * b`, b takes the shape of x.
Solver::Uses Solver::uses_of(ShapeId source) const {
  Uses uses;
  for (Worklist pending(source); !pending.empty();) {
    const ShapeId current = pending.take();
    for (const ConstraintId id : entries_[current].open_constraints) {
      const Constraint& use = constraints_[id];
      if (use.is_settled || entries_[current].definition == id) continue;
      if (has_spec(id)) {
        uses.doubt = Doubt::spec;
        continue;
      }
      const ShapeId result = use.members[result_member];
      bool tells = false;
      for (const ShapeId member : use.members) {
        const bool may_grow = member != result && !pending.has_seen(member) && !known(member).is_closed();
        if (may_grow) uses.doubt = std::max(uses.doubt, Doubt::open_operand);
        if (member != current) tells |= add_partner(source, member, uses.joined);
      }
      if (!tells) pending.add(result);
    }
  }
  return uses;
}

// Broadcasts the partner's closed output and input rows into `joined`. Gives whether the partner tells
// something for good: it is closed, and more than a scalar.
bool Solver::add_partner(ShapeId source, ShapeId partner, OpenShape& joined) const {
  const OpenShape& shape = known(partner);
  bool has_wide_row = false;
  for (const auto row : {&OpenShape::output, &OpenShape::input}) {
    const OpenRow& axes = shape.*row;
    if (!axes.is_closed()) continue;
    if (row == &OpenShape::input && spells_out(known(source), shape)) continue;
    // Uses that disagree are reported when their constraints see the closed shape.
    const std::optional<Row> wider = broadcast((joined.*row).value_or(Row{}), *axes);
    joined.*row = wider.value_or(*axes);
    has_wide_row |= !is_single(axes);
  }
  return has_wide_row && shape.is_closed();
}

void Solver::fail_undetermined(ShapeId id) const {
  size_t row = 0;
  while (row_of(known(id), row).is_closed()) ++row;
  throw Error(text("nothing determines the ", row_names.at(row), " axes of '", owner_(entries_[id].key).name,
                   "': declare their sizes", table({id})));
}

size_t Solver::rank_of_data_behind(ShapeId id) const {
  size_t rank = 0;
  for (Worklist pending(id); !pending.empty();) {
    const Entry& entry = entries_[pending.take()];
    if (entry.shape.is_closed()) {
      const Shape shape = entry.shape.closed();
      if (shape.input.empty() && !shape.output.empty()) rank = std::max(rank, shape.rank());
    } else if (entry.definition) {
      pending.add_all(members(*entry.definition));
    }
  }
  return rank;
}

}  // namespace graft::shape
