#include "framework/cpu/x64/followed_lookups.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"

namespace graft::cpu::x64 {
namespace {

bool changes(const ir::Subscript& subscript) { return ir::gathers(ir::Access{.subscripts = {subscript}}); }

// The ids, the extent and the stride are 32-bit numbers in the code.
bool can_be_followed(const ir::Subscript& subscript, ElementType type) {
  const ir::Access& ids = subscript.index.lookups.front().source;
  const ir::Index plain{.lookups = {{.scale = 1, .source = ids, .reads_i64 = false}}};
  return subscript.index == plain && !ir::gathers(ids) && std::in_range<int32_t>(subscript.extent) &&
         std::in_range<int32_t>(subscript.stride * size_of(type));
}

// Gives the number of the stream, which it adds if it is new.
size_t stream_of_ids(const ir::Access& ids, TileProgram& program) {
  std::vector<Stream>& streams = program.streams;
  const auto known = std::ranges::find(streams, ids, &Stream::access);
  const auto number = static_cast<size_t>(known - streams.begin());
  const bool is_a_table = std::ranges::count(program.followed, number, &FollowedLookup::table) > 0;
  if (known != streams.end() && !is_a_table) return number;

  const ir::Index address = runtime::affine_address(ids);
  Stream added{
      .access = ids, .type = ElementType::i32, .offset = address.offset, .has_lookups = ir::has_lookups(ids)};
  for (size_t i = 0; i < program.space.size(); ++i) added.strides.push_back(address.scale(i));
  streams.push_back(std::move(added));
  return streams.size() - 1;
}

void try_to_follow(size_t table, TileProgram& program) {
  const Stream given = program.streams[table];
  ir::Access rest{.node = given.access.node};
  std::vector<ir::Subscript> axes;
  for (const ir::Subscript& each : given.access.subscripts)
    (changes(each) ? axes : rest.subscripts).push_back(each);
  const auto is_plain = [&](const ir::Subscript& axis) { return can_be_followed(axis, given.type); };
  const auto is_by_column = [&](const ir::Subscript& axis) {
    return ir::depends_on(axis.index, program.column_iterator);
  };
  if (axes.empty() || !std::ranges::all_of(axes, is_plain) || std::ranges::count_if(axes, is_by_column) > 1)
    return;

  for (const ir::Subscript& axis : axes) {
    const size_t ids = stream_of_ids(axis.index.lookups.front().source, program);
    program.followed.push_back({.table = table, .ids = ids, .extent = axis.extent, .stride = axis.stride});
  }
  program.streams[table] = {.access = rest,
                            .type = given.type,
                            .offset = given.offset,
                            .strides = given.strides,
                            .has_lookups = ir::has_lookups(rest)};
}

std::optional<size_t> lookup_along(size_t stream, size_t iterator, const TileProgram& program) {
  for (size_t i = 0; i < program.followed.size(); ++i) {
    const FollowedLookup& lookup = program.followed[i];
    if (lookup.table == stream && program.streams[lookup.ids].strides[iterator] != 0) return i;
  }
  return std::nullopt;
}

}  // namespace

TileProgram with_followed_lookups(TileProgram program) {
  // An id that padding skips must not be read.
  if (!program.padding.empty()) return program;
  const size_t given = program.streams.size();
  for (size_t stream = 0; stream < given; ++stream) {
    if (program.streams[stream].has_lookups) try_to_follow(stream, program);
  }
  return program;
}

bool moves_along(size_t stream, size_t iterator, const TileProgram& program) {
  return program.streams[stream].strides[iterator] != 0 || lookup_along(stream, iterator, program);
}

std::optional<size_t> lookup_of_columns(size_t stream, const TileProgram& program) {
  return lookup_along(stream, program.column_iterator, program);
}

bool goes_lane_by_lane(size_t stream, const TileProgram& program) {
  const int64_t stride = program.streams[stream].strides[program.column_iterator];
  const bool is_memory = program.streams[stream].indices.empty();
  return is_memory && ((stride != 0 && stride != 1) || lookup_of_columns(stream, program));
}

bool moves_single_lanes(const TileProgram& program) {
  for (size_t stream = 0; stream < program.streams.size(); ++stream) {
    if (goes_lane_by_lane(stream, program)) return true;
  }
  return false;
}

}  // namespace graft::cpu::x64
