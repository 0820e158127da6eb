#include "framework/schedule/shifts.h"

#include <algorithm>
#include <numeric>

namespace graft::scheduler {
namespace {

ir::Access without_offsets(ir::Access access) {
  for (ir::Subscript& subscript : access.subscripts) subscript.index.offset = 0;
  return access;
}

}  // namespace

bool Shifts::add(const ir::Access& access, const ir::Access& first, const ir::Extents& space) {
  if (access == first) return true;
  if (ir::gathers(first) || without_offsets(access) != without_offsets(first)) return false;
  ir::Index address = ir::address(first);
  const int64_t shift = ir::address(access).offset - address.offset;
  if (shift == 0) return false;
  lowest_ = std::min(lowest_, shift);
  highest_ = std::max(highest_, shift);
  step_ = std::gcd(step_, shift);

  // One more iterator walks through all the shifts. If no two points then meet, no two parts do.
  address.lookups.clear();
  address.add(ir::Index::iterator(space.size()), step_);
  ir::Extents with_shifts = space;
  with_shifts.push_back((highest_ - lowest_) / step_ + 1);
  return ir::is_injective({.subscripts = {{.index = address}}}, with_shifts);
}

}  // namespace graft::scheduler
