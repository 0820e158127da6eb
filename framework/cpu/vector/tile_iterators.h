#pragma once

#include <cstddef>
#include <vector>

#include "framework/cpu/vector/tile_program.h"

// Which two iterators of a loop its tiles span. For `y[b, i] = x[b, i] + bias[i]`, the columns run along i
// and the rows along b.

namespace graft::cpu {

/// Whether the access is `table[row, ids[i]]`, with nothing added to or multiplied with the lookup.
bool has_one_plain_lookup(const ir::Access& access);

/// The iterator along which most of the memory traffic is contiguous. Of equal ones, the innermost.
size_t choose_column_iterator(const std::vector<ir::Assignment>& assignments);

/// The innermost other iterator that is long enough to fill a tile, or else the longest. The program has its
/// space, its columns and its padding.
size_t choose_row_iterator(const TileProgram& program);

}  // namespace graft::cpu
