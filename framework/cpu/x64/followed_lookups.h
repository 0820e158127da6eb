#pragma once

#include <cstddef>
#include <optional>

#include "framework/cpu/vector/tile_program.h"

/// Machine code *follows* a plain lookup itself. The ids become a stream of their own, and the subscript
/// leaves the access:
///
///     x[b, ids[b, i]]      =>      the streams x[b, 0] and ids[b, i]; each id moves x's address on
namespace graft::cpu::x64 {

/// For each access whose changing lookups have nothing added to them or multiplied with them. Only one of
/// those may change with the column.
TileProgram with_followed_lookups(TileProgram program);

/// Whether the stream's address changes with the iterator, by its strides or by the ids that it follows.
bool moves_along(size_t stream, size_t iterator, const TileProgram& program);

/// The number of the stream's followed lookup that has an id for each column.
std::optional<size_t> lookup_of_columns(size_t stream, const TileProgram& program);

/// Whether the elements of a vector are no neighbours in memory, and are not all the same one.
bool goes_lane_by_lane(size_t stream, const TileProgram& program);
/// Whether any stream does.
bool moves_single_lanes(const TileProgram& program);

}  // namespace graft::cpu::x64
