// The tile interpreter. It walks a slice tile by tile, and runs each instruction of the program on a whole
// tile before the next, so that choosing the instruction costs little beside the vector loop that carries it
// out.

#include "framework/cpu/vector/tile_stage.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/cpu/vector/iterator_range.h"
#include "framework/cpu/vector/overflow_check.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/vector/tile_registers.h"
#include "framework/cpu/vector/tile_streams.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {
namespace {

class TileStage : public runtime::Stage {
 public:
  explicit TileStage(TileProgram program) : program_(std::move(program)), ops_(tile_ops()) {
    implementation = "tiles";
    for (size_t i = 0; i < program_.space.size(); ++i) {
      const bool is_in_tiles = i == program_.row_iterator || i == program_.column_iterator;
      const bool is_sliced = i == 0;
      if (!is_in_tiles && (is_sliced || program_.space[i] > 1)) outer_iterators_.push_back(i);
    }

    // The scratch memory holds a Tile for each instruction, then the point, then the registers.
    const TileRegisters allocation = allocate_tile_registers(program_, ops_.lanes);
    tile_size_ = allocation.tile_size;
    point_offset_ = static_cast<int64_t>(program_.instructions.size() * sizeof(Tile));
    const auto point_bytes = static_cast<int64_t>(program_.space.size() * sizeof(int64_t));
    const int64_t registers_offset = round_up(point_offset_ + point_bytes, runtime::alignment);
    scratch_bytes = registers_offset + allocation.bytes;

    for (size_t i = 0; i < program_.instructions.size(); ++i) {
      BoundInstruction bound = bind(i, allocation.registers[i]);
      bound.out.offset += registers_offset;
      std::vector<BoundInstruction>& list = bound.varies ? for_each_tile_ : once_;
      list.push_back(bound);
    }
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    auto* const point = reinterpret_cast<int64_t*>(context.scratch + point_offset_);
    Cursor cursor{.context = context,
                  .streams = TileStreams(program_, ops_, context, point),
                  .values = reinterpret_cast<Tile*>(context.scratch),
                  .point = point,
                  .slice = slice,
                  .size = {.rows = 1, .columns = 1}};
    for (size_t i = 0; i < program_.space.size(); ++i) point[i] = range_of(i, slice).begin;
    for (const BoundInstruction& instruction : once_) execute(instruction, cursor);
    do {
      run_tiles(cursor);
    } while (advance_outer_iterators(cursor));
  }

 private:
  using Kind = Instruction::Kind;

  // An instruction with its register, and the function that carries it out.
  struct BoundInstruction : Instruction {
    size_t position = 0;
    TileRegisters::Register out;
    TileOps::Compute compute = nullptr;
    TileOps::Accumulate accumulate = nullptr;
  };

  // Where one call of `run` is.
  struct Cursor {
    const runtime::StageContext& context;
    TileStreams streams;
    Tile* values;    // Of each instruction, for this tile.
    int64_t* point;  // The tile's first point.
    runtime::Slice slice;
    TileSize size;
    bool has_whole_vectors = false;
  };

  BoundInstruction bind(size_t position, const TileRegisters::Register& out) const {
    BoundInstruction bound{program_.instructions[position]};
    bound.position = position;
    bound.out = out;
    if (bound.kind == Kind::compute)
      bound.compute = bound.on_integers ? ops_.compute_integers(bound.op) : ops_.compute(bound.op);
    if (bound.kind == Kind::to_float) bound.compute = ops_.to_float;
    if (bound.kind == Kind::to_integer) bound.compute = ops_.to_integer;
    if (bound.kind == Kind::store && !accumulates_integers(bound, program_))
      bound.accumulate = ops_.accumulate(bound.accumulator);
    // Every function takes three tiles, and ignores those that its operation lacks.
    for (size_t& arg : bound.args) {
      if (arg == Instruction::none) arg = bound.args[0];
    }
    return bound;
  }

  IteratorRange range_of(size_t iterator, runtime::Slice slice) const {
    if (iterator == 0) return {.begin = slice.begin, .end = slice.begin + slice.count};
    return {.begin = 0, .end = program_.space[iterator]};
  }

  // The last one runs fastest. Returns false after the last point.
  bool advance_outer_iterators(Cursor& cursor) const {
    for (auto i = outer_iterators_.rbegin(); i != outer_iterators_.rend(); ++i) {
      const IteratorRange range = range_of(*i, cursor.slice);
      if (++cursor.point[*i] < range.end) return true;
      cursor.point[*i] = range.begin;
    }
    return false;
  }

  // Leaves out the rows and columns that fall into padding, at this point of the outer iterators.
  void skip_padding(IteratorRange& rows, IteratorRange& columns, Cursor& cursor) const {
    cursor.point[program_.row_iterator] = 0;
    cursor.point[program_.column_iterator] = 0;
    for (const ir::Subscript& subscript : program_.padding) {
      const int64_t base = runtime::evaluate(subscript.index, cursor.point, cursor.context);
      const int64_t by_row = subscript.index.scale(program_.row_iterator);
      const int64_t by_column = subscript.index.scale(program_.column_iterator);
      if (by_column != 0) {
        columns.clip(base, by_column, subscript.extent);
      } else if (by_row != 0) {
        rows.clip(base, by_row, subscript.extent);
      } else if (base < 0 || base >= subscript.extent) {
        rows = {};
        return;
      }
    }
  }

  void run_tiles(Cursor& cursor) const {
    IteratorRange rows = range_of(program_.row_iterator, cursor.slice);
    IteratorRange columns = range_of(program_.column_iterator, cursor.slice);
    skip_padding(rows, columns, cursor);
    int64_t& row = cursor.point[program_.row_iterator];
    int64_t& column = cursor.point[program_.column_iterator];
    for (row = rows.begin; row < rows.end; row += tile_size_.rows) {
      for (column = columns.begin; column < columns.end; column += tile_size_.columns) {
        cursor.size.rows = std::min(tile_size_.rows, rows.end - row);
        cursor.size.columns = std::min(tile_size_.columns, columns.end - column);
        cursor.has_whole_vectors =
            (cursor.size.columns & (ops_.lanes - 1)) == 0;  // Lanes are a power of two.
        for (const BoundInstruction& instruction : for_each_tile_) execute(instruction, cursor);
      }
    }
  }

  void execute(const BoundInstruction& instruction, Cursor& cursor) const {
    // Computing touches whole vectors, so it may work on a node's own memory only if the tile ends with one.
    const bool aliases = instruction.may_alias && cursor.has_whole_vectors;
    const TileSize size{.rows = instruction.varies_by_row ? cursor.size.rows : 1,
                        .columns = instruction.varies_by_column ? cursor.size.columns : 1};
    const auto argument = [&](size_t which) -> const Tile& { return cursor.values[instruction.args[which]]; };
    Tile& out = cursor.values[instruction.position];
    out = {.data = reinterpret_cast<float*>(cursor.context.scratch + instruction.out.offset),
           .row_stride = instruction.out.row_stride,
           .step = instruction.out.step};

    switch (instruction.kind) {
      case Kind::compute:
      case Kind::to_float:
      case Kind::to_integer:
        if (aliases) {
          const Instruction& its_store = program_.instructions[instruction.position + 1];
          out = cursor.streams.in_place(stream_of(its_store));
        }
        instruction.compute(out, argument(0), argument(1), argument(2), size);
        break;
      case Kind::load:
        if (aliases) {
          out = cursor.streams.in_place(stream_of(instruction));
        } else {
          cursor.streams.load(stream_of(instruction), out, size);
        }
        break;
      case Kind::store:
        if (!aliases) cursor.streams.store(instruction, instruction.accumulate, argument(0), cursor.size);
        break;
      case Kind::constant:
        std::fill_n(out.data, ops_.lanes, instruction.number);
        break;
      case Kind::position:
      case Kind::random:
        cursor.streams.count(instruction, out, size);
        break;
    }
  }

  const Stream& stream_of(const Instruction& instruction) const {
    return program_.streams[instruction.stream];
  }

  TileProgram program_;
  const TileOps& ops_;
  TileSize tile_size_;
  std::vector<size_t> outer_iterators_;
  std::vector<BoundInstruction> once_;
  std::vector<BoundInstruction> for_each_tile_;
  int64_t point_offset_ = 0;
};

}  // namespace

std::unique_ptr<runtime::Stage> make_tile_stage(TileProgram program) {
  const OverflowChecks checks = program.overflow_checks;
  return with_overflow_check(std::make_unique<TileStage>(std::move(program)), checks);
}

}  // namespace graft::cpu
