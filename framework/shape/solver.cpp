#include "framework/shape/solver.h"

#include <algorithm>

#include "framework/base/error.h"

namespace graft::shape {

ShapeId Solver::add(OpenShape shape, size_t key, ShapeKind kind) {
  entries_.push_back({.shape = std::move(shape), .key = key, .is_declared = kind == ShapeKind::declared});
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
  Entry& result = entries_[members[result_member]];
  if (!result.is_declared && !result.definition) result.definition = id;
  constraints_.push_back(
      {.operation = std::move(operation), .logic = std::move(logic), .members = std::move(members)});
  try {
    propagate({id});
  } catch (const Error&) {
    // The caller never gets this operation, so it must not fail again when one of its members changes.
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

// Applies each constraint, and again each one whose members that changes. The list grows while it is walked.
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

Projections Solver::project(ConstraintId id, const SizeValues& sizes) const {
  const Constraint& constraint = constraints_[id];
  try {
    return shape::project(constraint.logic, shapes_of(constraint), sizes);
  } catch (const Mismatch& mismatch) {
    fail(constraint, mismatch);
  }
}

std::vector<ConstraintId> Solver::constraints_behind(ShapeId id) const {
  const Entry& entry = entries_[id];
  std::vector<ConstraintId> found;
  if (!entry.shape.is_closed()) found = entry.open_constraints;
  if (entry.definition) found.push_back(*entry.definition);
  return found;
}

void Solver::keep_only(const std::unordered_set<ShapeId>& shapes,
                       const std::unordered_set<ConstraintId>& constraints) {
  entries_.keep_only(shapes);
  constraints_.keep_only(constraints);
  for (const ShapeId id : shapes)
    std::erase_if(entries_[id].open_constraints,
                  [&](ConstraintId use) { return !constraints.contains(use); });
}

// A line for each shape, in columns:   'fc2.weight'  256->10  declared at mlp.cpp:14
std::string Solver::table(const std::vector<ShapeId>& ids) const {
  const auto name_of = [&](ShapeId id) { return text('\'', owner_(entries_[id].key).name, '\''); };
  size_t name_width = 0;
  size_t shape_width = 0;
  for (const ShapeId id : ids) {
    name_width = std::max(name_width, name_of(id).size());
    shape_width = std::max(shape_width, to_string(known(id)).size());
  }
  return join(ids, "", [&](ShapeId id) {
    std::string name = name_of(id);
    std::string shape = to_string(known(id));
    name.resize(name_width, ' ');
    shape.resize(shape_width, ' ');
    const char* const made = entries_[id].is_declared ? "declared" : "built";
    return text("\n  ", name, "  ", shape, "  ", made, " at ", to_string(owner_(entries_[id].key).where));
  });
}

void Solver::fail(const Constraint& constraint, const Mismatch& mismatch) const {
  std::vector<ShapeId> ids{constraint.members[mismatch.first.member]};
  if (mismatch.second) ids.push_back(constraint.members[mismatch.second->member]);
  const auto name = [&](size_t member) { return owner_(entries_[constraint.members[member]].key).name; };
  throw Error(text(constraint.operation, ": ", describe(mismatch, name), table(ids)));
}

}  // namespace graft::shape
