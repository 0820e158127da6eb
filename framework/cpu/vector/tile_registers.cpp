#include "framework/cpu/vector/tile_registers.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

// A register is then 4 kB: enough that dispatching an instruction costs little beside its work, while several
// registers fit the first-level cache.
constexpr int64_t tile_elements = 1024;

// Long rows are cut into equal pieces, and short ones are stacked.
TileSize choose_tile_size(const TileProgram& program, int64_t lanes) {
  const int64_t all_rows = program.space[program.row_iterator];
  const int64_t all_columns = program.space[program.column_iterator];
  const int64_t pieces = divide_up(all_columns, tile_elements);
  const int64_t columns = round_up(divide_up(all_columns, pieces), lanes);
  return {.rows = std::clamp<int64_t>(tile_elements / columns, 1, all_rows), .columns = columns};
}

}  // namespace

TileRegisters allocate_tile_registers(const TileProgram& program, int64_t lanes) {
  const TileSize size = choose_tile_size(program, lanes);
  TileRegisters result{.tile_size = size};
  const auto take_new = [&](int64_t elements) {
    const int64_t offset = result.bytes;
    result.bytes += round_up(elements * size_of(ElementType::f32), runtime::alignment);
    return offset;
  };
  std::vector<int64_t> free_offsets;
  const auto take_tile = [&] {
    if (free_offsets.empty()) return take_new(size.rows * size.columns);
    const int64_t offset = free_offsets.back();
    free_offsets.pop_back();
    return offset;
  };

  std::vector<std::vector<int64_t>> freed_after(program.instructions.size());
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const Instruction& instruction = program.instructions[i];
    const int64_t width = instruction.varies_by_column ? size.columns : lanes;
    TileRegisters::Register own{.row_stride = instruction.varies_by_row ? width : 0,
                                .step = instruction.varies_by_column ? lanes : 0};
    const bool has_value = instruction.kind != Instruction::Kind::store;
    if (has_value && instruction.varies) {
      own.offset = take_tile();
      freed_after[instruction.last_use].push_back(own.offset);
    } else if (has_value) {
      own.offset = take_new(lanes);  // It is computed once, and all tiles read it.
    }
    result.registers.push_back(own);
    free_offsets.insert(free_offsets.end(), freed_after[i].begin(), freed_after[i].end());
  }
  return result;
}

}  // namespace graft::cpu
