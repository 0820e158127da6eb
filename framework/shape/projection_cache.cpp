#include "framework/shape/projection_cache.h"

#include <algorithm>
#include <functional>
#include <string>

namespace graft::shape {
namespace {

bool is_same_logic(const Logic& a, const Logic& b) {
  if (a.batch_broadcasts != b.batch_broadcasts || a.result_is_free != b.result_is_free) return false;
  return a.spec == b.spec || (a.spec != nullptr && b.spec != nullptr && a.spec->source == b.spec->source);
}

// Broadcasting also goes by `makes_column`, which equality leaves out.
bool is_same_shape(const OpenShape& a, const OpenShape& b) {
  const auto is_same_axis = [](const Axis& x, const Axis& y) {
    return x == y && x.makes_column == y.makes_column;
  };
  return std::ranges::all_of(
      rows, [&](auto row) { return std::ranges::equal((a.*row).value(), (b.*row).value(), is_same_axis); });
}

}  // namespace

const Projections& ProjectionCache::of(ConstraintId id) {
  const size_t hash = hash_of(id);
  const auto [begin, end] = by_hash_.equal_range(hash);
  for (auto entry = begin; entry != end; ++entry) {
    if (are_alike(id, entry->second.first)) return entry->second.projections;
  }
  return by_hash_.emplace(hash, Entry{.first = id, .projections = solver_.project(id, sizes_)})
      ->second.projections;
}

size_t ProjectionCache::hash_of(ConstraintId id) const {
  constexpr size_t prime = 1000003;
  const Logic& logic = solver_.logic(id);
  size_t hash = logic.spec == nullptr ? 0 : std::hash<std::string>{}(logic.spec->source);
  for (const ShapeId member : solver_.members(id)) {
    const OpenShape& shape = solver_.known(member);
    for (const auto row : rows) {
      hash *= prime;
      for (const Axis& axis : (shape.*row).value())
        hash = hash * prime + (axis.size.is_number() ? static_cast<size_t>(axis.size.number()) : 0);
    }
  }
  return hash;
}

bool ProjectionCache::are_alike(ConstraintId a, ConstraintId b) const {
  const auto have_same_shape = [&](ShapeId x, ShapeId y) {
    return is_same_shape(solver_.known(x), solver_.known(y));
  };
  return is_same_logic(solver_.logic(a), solver_.logic(b)) &&
         std::ranges::equal(solver_.members(a), solver_.members(b), have_same_shape);
}

}  // namespace graft::shape
