#include "framework/cpu/vector/tile_aliases.h"

#include <map>

namespace graft::cpu {
namespace {

bool lies_as_a_tile(const TileProgram& program, const Stream& stream) {
  if (is_narrow(stream.type)) return false;
  return stream.strides[program.column_iterator] == 1 && !stream.gathers_rows && !stream.gathers_columns;
}

// A value that is the same along a row or a column is computed only once for it.
bool fills_tile(const TileProgram& program, const Instruction& value) {
  const bool has_one_row = program.space[program.row_iterator] == 1;
  return value.varies_by_column && (value.varies_by_row || has_one_row);
}

// Nothing may come between the two, as it might read what the store overwrites.
bool may_compute_into_store(const TileProgram& program, size_t store_position) {
  const Instruction& store = program.instructions[store_position];
  const Instruction& value = program.instructions[store.args[0]];
  const bool follows_its_value = store.args[0] + 1 == store_position;
  return store.accumulator == ir::Accumulator::set && follows_its_value &&
         value.kind == Instruction::Kind::compute && fills_tile(program, value);
}

}  // namespace

void mark_aliases(TileProgram& program) {
  using Kind = Instruction::Kind;
  std::map<ir::NodeId, size_t> next_stores;
  for (size_t i = program.instructions.size(); i-- > 0;) {
    Instruction& instruction = program.instructions[i];
    if (instruction.kind != Kind::load && instruction.kind != Kind::store) continue;
    const Stream& stream = program.streams[instruction.stream];
    const bool is_contiguous = lies_as_a_tile(program, stream);

    if (instruction.kind == Kind::load) {
      const auto store = next_stores.find(stream.access.node);
      const bool is_overwritten_in_use = store != next_stores.end() && store->second < instruction.last_use;
      instruction.may_alias = is_contiguous && !is_overwritten_in_use;
      continue;
    }
    next_stores[stream.access.node] = i;
    if (may_compute_into_store(program, i)) {
      instruction.may_alias = is_contiguous;
      program.instructions[instruction.args[0]].may_alias = is_contiguous;
    }
  }
}

}  // namespace graft::cpu
