// What ties the solver's shapes and constraints together, and freeing those that are no longer needed.
#include <vector>

#include "framework/shape/solver.h"

namespace graft::shape {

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

}  // namespace graft::shape
