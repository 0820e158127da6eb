#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "framework/ir/assignment.h"

namespace graft::scheduler {

/// Cuts a summed iterator into whole blocks, and within each of them an iterator that follows it, unless a
/// block has one value. Gives the part of the sum that is left over, if any.
inline std::optional<ir::Assignment> cut_into_blocks(ir::Assignment& sum, size_t iterator, int64_t block) {
  const int64_t left_over = sum.space[iterator] % block;
  ir::Assignment rest = sum;
  sum.space[iterator] -= left_over;
  ir::map(rest, [&](ir::Index& index) { index.offset += index.scale(iterator) * sum.space[iterator]; });
  rest.space[iterator] = left_over;
  rest.reset = false;
  if (block > 1) split_iterator(sum, iterator, block);
  return left_over > 0 ? std::optional(std::move(rest)) : std::nullopt;
}

}  // namespace graft::scheduler
