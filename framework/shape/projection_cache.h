#pragma once

#include <cstddef>
#include <unordered_map>

#include "framework/shape/solver.h"

namespace graft::shape {

/// `Solver::project` for one binding of the sizes. Constraints with equal logics and shapes, as those of a
/// model's layers are, are projected once.
class ProjectionCache {
 public:
  /// Both must outlive it.
  ProjectionCache(const Solver& solver, const SizeValues& sizes) : solver_(solver), sizes_(sizes) {}

  /// Valid as long as the cache.
  const Projections& of(ConstraintId id);

 private:
  struct Entry {
    ConstraintId first = 0;
    Projections projections;
  };

  size_t hash_of(ConstraintId id) const;
  bool are_alike(ConstraintId a, ConstraintId b) const;

  const Solver& solver_;
  const SizeValues& sizes_;
  std::unordered_multimap<size_t, Entry> by_hash_;
};

}  // namespace graft::shape
