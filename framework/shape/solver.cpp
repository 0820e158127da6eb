#include "framework/shape/solver.h"

#include <algorithm>
#include <format>
#include <set>

#include "framework/base/error.h"

namespace graft::shape {
namespace {

bool is_single(const OpenRow& row) {
  return !row || std::ranges::all_of(*row, [](const Axis& axis) { return axis.size == 1; });
}

// Whether the declared outputs are all the other's axes already, so that its inputs must not be added again.
bool spells_out(const OpenShape& declared, const OpenShape& other) {
  if (!declared.output || !other.is_closed()) return false;
  return std::ranges::equal(*declared.output, other.closed().axes(), {}, &Axis::size, &Axis::size);
}

}  // namespace

ShapeId Solver::add(OpenShape shape, size_t key, bool is_declared) {
  entries_.push_back({.shape = std::move(shape), .key = key, .is_declared = is_declared});
  return entries_.size() - 1;
}

ConstraintId Solver::constrain(std::string operation, Logic logic, std::vector<ShapeId> members) {
  if (logic.spec != nullptr && logic.spec->patterns.size() != members.size()) {
    throw Error(text(operation, ": the logic takes ", logic.spec->patterns.size() - 1, " operands, but got ",
                     members.size() - 1));
  }
  const ConstraintId id = constraints_.size();
  for (const ShapeId member : members) {
    if (!known(member).is_closed()) entries_[member].open_constraints.push_back(id);
  }
  if (Entry& result = entries_[members[0]]; !result.is_declared && !result.definition) result.definition = id;
  constraints_.push_back({std::move(operation), std::move(logic), std::move(members)});
  try {
    propagate({id});
  } catch (const Error&) {
    // The caller never gets this operation, so it must not haunt the rest.
    constraints_[id].is_settled = true;
    throw;
  }
  return id;
}

std::vector<OpenShape> Solver::shapes_of(const Constraint& constraint) const {
  std::vector<OpenShape> shapes;
  shapes.reserve(constraint.members.size());
  for (const ShapeId member : constraint.members) shapes.push_back(known(member));
  return shapes;
}

void Solver::propagate(std::vector<ConstraintId> pending) {
  for (size_t next = 0; next < pending.size(); ++next) {
    Constraint& constraint = constraints_[pending[next]];
    if (constraint.is_settled) continue;
    std::vector<OpenShape> shapes = shapes_of(constraint);
    const bool were_closed = std::ranges::all_of(shapes, &OpenShape::is_closed);
    const std::vector<OpenShape> before = shapes;
    try {
      infer(constraint.logic, shapes);
    } catch (const Mismatch& mismatch) {
      fail(constraint, mismatch);
    }
    constraint.is_settled = were_closed;
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (shapes[i] == before[i]) continue;
      Entry& entry = entries_[constraint.members[i]];
      entry.shape = std::move(shapes[i]);
      pending.insert(pending.end(), entry.open_constraints.begin(), entry.open_constraints.end());
    }
  }
}

// The open declared shapes behind this one, in the order of their first uses.
std::vector<ShapeId> Solver::open_sources(ShapeId id) const {
  std::set<ShapeId> seen{id};
  std::vector<std::pair<ConstraintId, ShapeId>> sources;
  for (std::vector<ShapeId> stack{id}; !stack.empty();) {
    const ShapeId current = stack.back();
    stack.pop_back();
    const Entry& entry = entries_[current];
    if (entry.shape.is_closed()) continue;
    if (entry.is_declared)
      sources.emplace_back(entry.open_constraints.empty() ? 0 : entry.open_constraints[0], current);
    const auto follow = [&](ConstraintId constraint) {
      for (const ShapeId member : constraints_[constraint].members) {
        if (seen.insert(member).second) stack.push_back(member);
      }
    };
    if (entry.definition) follow(*entry.definition);
    if (entry.is_declared) std::ranges::for_each(entry.open_constraints, follow);
  }
  std::ranges::sort(sources);
  std::vector<ShapeId> ids(sources.size());
  std::ranges::transform(sources, ids.begin(), [](const auto& source) { return source.second; });
  return ids;
}

size_t Solver::rank_of_data_behind(ShapeId id) const {
  size_t rank = 0;
  std::set<ShapeId> seen{id};
  for (std::vector<ShapeId> stack{id}; !stack.empty();) {
    const Entry& entry = entries_[stack.back()];
    stack.pop_back();
    if (entry.shape.is_closed()) {
      const Shape shape = entry.shape.closed();
      if (shape.input.empty() && !shape.output.empty()) rank = std::max(rank, shape.rank());
    } else if (entry.definition) {
      for (const ShapeId member : constraints_[*entry.definition].members) {
        if (seen.insert(member).second) stack.push_back(member);
      }
    }
  }
  return rank;
}

// Joins the shapes that the source is broadcast with. A use with scalars alone tells nothing, so the uses of
// its result count instead.
Solver::Uses Solver::uses_of(ShapeId source) const {
  Uses uses;
  std::set<ShapeId> seen{source};
  for (std::vector<ShapeId> stack{source}; !stack.empty();) {
    const ShapeId current = stack.back();
    stack.pop_back();
    for (const ConstraintId id : entries_[current].open_constraints) {
      const Constraint& use = constraints_[id];
      if (use.is_settled || entries_[current].definition == id) continue;
      if (use.logic.spec != nullptr) {
        uses.doubt = Doubt::spec;
        continue;
      }
      bool tells = false;
      for (const ShapeId member : use.members) {
        const bool may_grow =
            member != use.members[0] && !seen.contains(member) && !known(member).is_closed();
        if (may_grow) uses.doubt = std::max(uses.doubt, Doubt::open_operand);
        for (size_t row = 1; row < rows.size() && member != current; ++row) {
          const OpenRow& other = known(member).*rows.at(row);
          if (!other.is_closed()) continue;
          if (rows.at(row) == &OpenShape::input && spells_out(known(source), known(member))) continue;
          OpenRow& joined = uses.joined.*rows.at(row);
          // Uses that disagree are reported when their constraints see the closed shape.
          joined = broadcast(joined.value_or(Row{}), *other).value_or(*other);
          tells = tells || (!is_single(other) && known(member).is_closed());
        }
      }
      if (!tells && seen.insert(use.members[0]).second) stack.push_back(use.members[0]);
    }
  }
  return uses;
}

bool Solver::close_from_uses(ShapeId source, Doubt accepted) {
  OpenShape shape = known(source);
  if (shape.is_closed()) return false;
  const Uses uses = uses_of(source);
  if (uses.doubt > accepted) return false;
  if (!shape.output && !uses.joined.output && (!shape.input || uses.doubt == Doubt::spec)) return false;
  for (const auto which : rows) {
    OpenRow& row = shape.*which;
    if (!entries_[source].is_declared && is_single(uses.joined.*which)) continue;
    const Row bound = (uses.joined.*which).value_or(Row{});
    if (!row) row = bound;
    for (size_t i = 1; i <= std::min(row->size(), bound.size()); ++i) {
      Axis& axis = (*row)[row->size() - i];
      if (axis.size == inferred) axis = bound[bound.size() - i];
    }
  }
  if (shape == known(source)) return false;
  entries_[source].shape = std::move(shape);
  propagate(entries_[source].open_constraints);
  return true;
}

// Takes the least doubtful step that there is.
bool Solver::close_some(const std::vector<ShapeId>& sources) {
  for (const Doubt accepted : {Doubt::none, Doubt::open_operand}) {
    bool progress = false;
    for (const ShapeId source : sources) progress = close_from_uses(source, accepted) || progress;
    if (progress) return true;
  }
  // A spec may yet determine a source once another is closed, so those that reach one close one by one.
  const auto close_it = [&](ShapeId id) { return close_from_uses(id, Doubt::spec); };
  if (std::ranges::any_of(sources, close_it)) return true;
  // Last, the result of a spec takes the shape of its own uses, and the spec hands that back to the source.
  return std::ranges::any_of(sources, [&](ShapeId source) {
    return std::ranges::any_of(entries_[source].open_constraints, [&](ConstraintId use) {
      return has_spec(use) && close_it(constraints_[use].members[0]);
    });
  });
}

Shape Solver::close(ShapeId id) {
  while (!known(id).is_closed()) {
    const std::vector<ShapeId> sources = open_sources(id);
    if (close_some(sources)) continue;

    const ShapeId culprit = sources.empty() ? id : sources.front();
    const auto row =
        std::ranges::find_if_not(rows, [&](auto which) { return (known(culprit).*which).is_closed(); });
    throw Error(text("nothing determines the ", row_names.at(static_cast<size_t>(row - rows.begin())),
                     " axes of '", owner_(entries_[culprit].key).name, "': declare their sizes",
                     table({culprit})));
  }
  return known(id).closed();
}

void Solver::close_members(ConstraintId id) {
  for (const ShapeId member : constraints_[id].members) {
    if (!known(member).is_closed()) close(member);
  }
}

Projections Solver::project(ConstraintId id, const SizeValues& sizes) const {
  const Constraint& constraint = constraints_[id];
  try {
    return shape::project(constraint.logic, shapes_of(constraint), sizes);
  } catch (const Mismatch& mismatch) {
    fail(constraint, mismatch);
  }
}

std::string Solver::table(const std::vector<ShapeId>& ids) const {
  size_t name_width = 0;
  size_t shape_width = 0;
  for (const ShapeId id : ids) {
    name_width = std::max(name_width, owner_(entries_[id].key).name.size() + 2);
    shape_width = std::max(shape_width, to_string(known(id)).size());
  }
  return join(ids, "", [&](ShapeId id) {
    const Owner owner = owner_(entries_[id].key);
    return std::format("\n  {:{}}  {:{}}  {} at {}", text('\'', owner.name, '\''), name_width,
                       to_string(known(id)), shape_width, entries_[id].is_declared ? "declared" : "built",
                       to_string(owner.where));
  });
}

void Solver::fail(const Constraint& constraint, const Mismatch& mismatch) const {
  std::vector<ShapeId> ids{constraint.members[mismatch.member]};
  if (mismatch.other_member) ids.push_back(constraint.members[*mismatch.other_member]);
  const auto name = [&](size_t member) { return owner_(entries_[constraint.members[member]].key).name; };
  throw Error(text(constraint.operation, ": ", describe(mismatch, name), table(ids)));
}

}  // namespace graft::shape
