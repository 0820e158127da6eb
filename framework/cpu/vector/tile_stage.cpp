#include "framework/cpu/vector/tile_stage.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "framework/base/random.h"
#include "framework/cpu/lanes.h"
#include "framework/cpu/vector/overflow_check.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/runtime/buffer.h"
#include "framework/runtime/overflow.h"

namespace graft::cpu {
namespace {

using Kind = Instruction::Kind;
constexpr int64_t tile_elements = 1024;

// Narrows [low, high) to where 0 <= base + scale * x < extent.
void clip(int64_t base, int64_t scale, int64_t extent, int64_t& low, int64_t& high) {
  if (scale < 0) return clip(extent - 1 - base, -scale, extent, low, high);
  const auto first_at_least = [&](int64_t bound) {
    return bound <= base ? 0 : divide_up(bound - base, scale);
  };
  low = std::max(low, first_at_least(0));
  high = std::min(high, first_at_least(extent));
}

class TileStage : public runtime::Stage {
 public:
  explicit TileStage(TileProgram program) : program_(std::move(program)), ops_(tile_ops()) {
    const int64_t columns = program_.space[program_.column_iterator];
    const int64_t blocks = divide_up(columns, tile_elements);
    block_.columns = round_up(divide_up(columns, blocks), ops_.lanes);
    block_.rows =
        std::clamp<int64_t>(tile_elements / block_.columns, 1, program_.space[program_.row_iterator]);
    for (size_t i = 0; i < program_.space.size(); ++i) {
      if (i != program_.row_iterator && i != program_.column_iterator && (i == 0 || program_.space[i] > 1))
        outer_.push_back(i);
    }
    allocate_registers();
    implementation = "tiles";
  }

  void run(const runtime::StageContext& context, runtime::Slice slice) override {
    Cursor cursor{.context = context,
                  .values = reinterpret_cast<Tile*>(context.scratch),
                  .point = reinterpret_cast<int64_t*>(context.scratch + point_offset_),
                  .slice = slice,
                  .size = {1, 1}};
    for (size_t i = 0; i < program_.space.size(); ++i) cursor.point[i] = low(cursor, i);
    for (const Step& step : once_) execute(step, cursor);
    do {
      run_tiles(cursor);
    } while (advance(cursor));
  }

 private:
  struct Step : Instruction {
    size_t position = 0;
    int64_t buffer = 0;  // Its register's place in the scratch memory.
    Tile layout;
    TileOps::Compute compute = nullptr;
    TileOps::Accumulate accumulate = nullptr;
  };

  struct Cursor {
    const runtime::StageContext& context;
    Tile* values;
    int64_t* point;  // The tile's first point.
    runtime::Slice slice;
    TileSize size;
    bool has_whole_vectors = false;
  };

  void allocate_registers() {
    const auto& instructions = program_.instructions;
    point_offset_ = std::ssize(instructions) * static_cast<int64_t>(sizeof(Tile));
    scratch_bytes =
        round_up(point_offset_ + std::ssize(program_.space) * static_cast<int64_t>(sizeof(int64_t)),
                 runtime::alignment);
    std::vector<int64_t> free;
    std::vector<std::vector<int64_t>> freed_after(instructions.size());
    for (size_t i = 0; i < instructions.size(); ++i) {
      Step step{instructions[i], i};
      const int64_t width = step.varies_by_column ? block_.columns : ops_.lanes;
      step.layout = {nullptr, step.varies_by_row ? width : 0, step.varies_by_column ? ops_.lanes : 0};
      if (step.kind == Kind::compute)
        step.compute = step.on_integers ? ops_.compute_integers(step.op) : ops_.compute(step.op);
      if (step.kind == Kind::to_float) step.compute = ops_.to_float;
      if (step.kind == Kind::to_integer) step.compute = ops_.to_integer;
      if (step.kind == Kind::store && !accumulates_integers(step))
        step.accumulate = ops_.accumulate(step.accumulator);
      for (size_t& arg : step.args) arg = arg == Instruction::none ? step.args[0] : arg;
      if (step.kind != Kind::store) {
        if (!step.varies || free.empty()) {
          step.buffer = scratch_bytes;
          scratch_bytes += round_up(lane_bytes * (step.varies ? block_.rows * block_.columns : ops_.lanes),
                                    runtime::alignment);
        } else {
          step.buffer = free.back();
          free.pop_back();
        }
        if (step.varies) freed_after[step.last_use].push_back(step.buffer);
      }
      free.insert(free.end(), freed_after[i].begin(), freed_after[i].end());
      (step.varies ? each_tile_ : once_).push_back(step);
    }
  }

  static int64_t low(const Cursor& cursor, size_t iterator) { return iterator == 0 ? cursor.slice.begin : 0; }
  int64_t high(const Cursor& cursor, size_t iterator) const {
    return iterator == 0 ? cursor.slice.begin + cursor.slice.count : program_.space[iterator];
  }

  bool advance(Cursor& cursor) const {
    for (auto i = outer_.rbegin(); i != outer_.rend(); ++i) {
      if (++cursor.point[*i] < high(cursor, *i)) return true;
      cursor.point[*i] = low(cursor, *i);
    }
    return false;
  }

  void run_tiles(Cursor& cursor) const {
    const size_t rows = program_.row_iterator;
    const size_t columns = program_.column_iterator;
    int64_t first_row = low(cursor, rows);
    int64_t row_end = high(cursor, rows);
    int64_t first_column = low(cursor, columns);
    int64_t column_end = high(cursor, columns);
    int64_t& row = cursor.point[rows];
    int64_t& column = cursor.point[columns];
    row = column = 0;
    for (const auto& [index, extent, stride] : program_.padding) {
      const int64_t base = runtime::evaluate(index, cursor.point, cursor.context);
      if (index.scale(columns) != 0) {
        clip(base, index.scale(columns), extent, first_column, column_end);
      } else if (index.scale(rows) != 0) {
        clip(base, index.scale(rows), extent, first_row, row_end);
      } else if (base < 0 || base >= extent) {
        return;
      }
    }
    for (row = first_row; row < row_end; row += block_.rows) {
      for (column = first_column; column < column_end; column += block_.columns) {
        cursor.size = {std::min(block_.rows, row_end - row), std::min(block_.columns, column_end - column)};
        cursor.has_whole_vectors = (cursor.size.columns & (ops_.lanes - 1)) == 0;
        for (const Step& step : each_tile_) execute(step, cursor);
      }
    }
  }

  void execute(const Step& step, Cursor& cursor) const {
    const bool aliases = step.may_alias && cursor.has_whole_vectors;
    const TileSize size{step.varies_by_row ? cursor.size.rows : 1,
                        step.varies_by_column ? cursor.size.columns : 1};
    Tile& out = cursor.values[step.position];
    out = {reinterpret_cast<float*>(cursor.context.scratch + step.buffer), step.layout.row_stride,
           step.layout.step};
    switch (step.kind) {
      case Kind::compute:
      case Kind::to_float:
      case Kind::to_integer:
        if (aliases)
          out = in_place(program_.streams[program_.instructions[step.position + 1].stream], cursor);
        step.compute(out, cursor.values[step.args[0]], cursor.values[step.args[1]],
                     cursor.values[step.args[2]], size);
        break;
      case Kind::load:
        if (aliases) {
          out = in_place(stream_of(step), cursor);
        } else {
          load(stream_of(step), out, size, cursor);
        }
        break;
      case Kind::store:
        if (!aliases) store(step, cursor.values[step.args[0]], cursor);
        break;
      case Kind::constant:
        std::fill_n(out.data, ops_.lanes, step.number);
        break;
      case Kind::position:
      case Kind::random:
        count(step, out, size, cursor);
        break;
    }
  }

  const Stream& stream_of(const Step& step) const { return program_.streams[step.stream]; }
  bool accumulates_integers(const Step& store) const {
    return stream_of(store).type == ElementType::i32 && store.accumulator != ir::Accumulator::set;
  }

  template <class Element>
  static Element* locate(const Stream& stream, const Cursor& cursor) {
    int64_t address = stream.offset;
    for (size_t i = 0; i < stream.strides.size(); ++i) address += stream.strides[i] * cursor.point[i];
    if (stream.has_lookups) address += runtime::looked_up_offset(stream.access, cursor.point, cursor.context);
    return cursor.context[stream.access.node].at<Element>(address);
  }

  Strided elements(const Stream& stream, const Cursor& cursor) const {
    return {locate<float>(stream, cursor), stream.strides[program_.row_iterator],
            stream.strides[program_.column_iterator]};
  }

  Tile in_place(const Stream& stream, const Cursor& cursor) const {
    return {locate<float>(stream, cursor), stream.strides[program_.row_iterator], ops_.lanes};
  }

  // Calls `f(row, column, size)` on the whole tile, on each row, or on each element, with the cursor there.
  template <class F>
  void for_each_piece(TileSize size, bool by_row, bool by_column, const Cursor& cursor, const F& f) const {
    const TileSize piece{by_row || by_column ? 1 : size.rows, by_column ? 1 : size.columns};
    int64_t& row = cursor.point[program_.row_iterator];
    int64_t& column = cursor.point[program_.column_iterator];
    const int64_t first_row = row;
    const int64_t first_column = column;
    for (; row < first_row + size.rows; row += piece.rows) {
      for (column = first_column; column < first_column + size.columns; column += piece.columns)
        f(row - first_row, column - first_column, piece);
    }
    row = first_row;
    column = first_column;
  }

  void load(const Stream& stream, const Tile& out, TileSize size, const Cursor& cursor) const {
    if (!stream.gathers_rows && !stream.gathers_columns)
      return ops_.load(out, elements(stream, cursor), size);
    if (stream.picks) {
      return for_each_piece(size, true, false, cursor, [&](int64_t row, int64_t, TileSize piece) {
        pick(stream, out.data + row * out.row_stride, piece.columns, cursor);
      });
    }
    for_each_piece(size, true, stream.gathers_columns, cursor,
                   [&](int64_t row, int64_t column, TileSize piece) {
                     float* to = out.data + row * out.row_stride + column;
                     if (stream.gathers_columns) {
                       *to = *locate<float>(stream, cursor);
                     } else {
                       ops_.load({to, 0, out.step}, elements(stream, cursor), piece);
                     }
                   });
  }

  // The common gather, such as of each row's label, without working out each address anew.
  void pick(const Stream& stream, float* to, int64_t columns, const Cursor& cursor) const {
    const ir::Subscript& axis = stream.access.subscripts.back();
    const ir::Access& source = axis.index.lookups[0].source;
    const ir::Index& position = source.subscripts[0].index;
    const int32_t* indices =
        cursor.context[source.node].at<int32_t>(runtime::evaluate(position, cursor.point, cursor.context));
    const float* first = locate<float>(stream, cursor);
    first -= *indices * axis.stride;
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t index = indices[column * position.scale(program_.column_iterator)];
      if (index < 0 || index >= axis.extent)
        throw runtime::IndexFault{stream.access.node, source.node, index, axis.extent};
      to[column] = first[column * stream.strides[program_.column_iterator] + index * axis.stride];
    }
  }

  void store(const Step& step, const Tile& value, const Cursor& cursor) const {
    const Stream& stream = stream_of(step);
    const bool is_integer_sum = accumulates_integers(step);
    if (!is_integer_sum && !stream.gathers_columns && !stream.gathers_rows)
      return step.accumulate(elements(stream, cursor), value, cursor.size);
    const auto apply = ir::op_info(ir::accumulator_info(step.accumulator).op).apply;
    const auto store_piece = [&](int64_t row, int64_t column, TileSize piece) {
      float* from = value.data + row * value.row_stride + (value.step == 0 ? 0 : column);
      if (is_integer_sum) {
        accumulate_integers(step, {from, 0, value.step}, piece.columns, cursor);
      } else if (!stream.gathers_columns) {
        step.accumulate(elements(stream, cursor), {from, 0, value.step}, piece);
      } else if (step.accumulator == ir::Accumulator::set) {
        *locate<float>(stream, cursor) = *from;
      } else {
        float& to = *locate<float>(stream, cursor);
        to = static_cast<float>(apply(to, *from, 0));
      }
    };
    for_each_piece(cursor.size, true, stream.gathers_columns, cursor, store_piece);
  }

  void accumulate_integers(const Step& step, const Tile& row, int64_t columns, const Cursor& cursor) const {
    const Stream& stream = stream_of(step);
    int32_t* const first = locate<int32_t>(stream, cursor);
    for (int64_t column = 0; column < columns; ++column) {
      const float bits = row.data[row.step == 0 ? 0 : column];
      const double value = step.on_integers ? static_cast<double>(std::bit_cast<int32_t>(bits)) : bits;
      int32_t& held = first[column * stream.strides[program_.column_iterator]];
      held = runtime::accumulate_integer(stream.access.node, step.accumulator, held, value, step.on_integers);
    }
  }

  void count(const Step& step, const Tile& out, TileSize size, const Cursor& cursor) const {
    const Stream& stream = stream_of(step);
    for_each_piece(
        size, true, stream.gathers_columns, cursor, [&](int64_t row, int64_t column, TileSize piece) {
          float* to = out.data + row * out.row_stride + column;
          const int64_t start = runtime::evaluate(stream.indices.back(), cursor.point, cursor.context);
          const int64_t stride = stream.strides[program_.column_iterator];
          const int64_t columns = out.step == 0 ? ops_.lanes : piece.columns;
          if (step.kind == Kind::random) {
            uint64_t key = 0;
            for (size_t i = 0; i + 1 < stream.indices.size(); ++i) {
              key = random_bits(key, static_cast<uint64_t>(
                                         runtime::evaluate(stream.indices[i], cursor.point, cursor.context)));
            }
            ops_.random(to, key, start, stride, columns);
          } else if (step.on_integers) {
            count_integers(step, to, start, stride, columns);
          } else if (stream.gathers_columns) {
            *to = static_cast<float>(start);
          } else {
            ops_.count(to, start, stride, columns);
          }
        });
  }

  static void count_integers(const Step& step, float* to, int64_t start, int64_t stride, int64_t columns) {
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t position = start + stride * column;
      if (!std::in_range<int32_t>(position)) throw runtime::OverflowFault{step.target};
      to[column] = std::bit_cast<float>(static_cast<int32_t>(position));
    }
  }

  TileProgram program_;
  const TileOps& ops_;
  TileSize block_;
  std::vector<size_t> outer_;
  std::vector<Step> once_;
  std::vector<Step> each_tile_;
  int64_t point_offset_ = 0;
};

}  // namespace

std::unique_ptr<runtime::Stage> make_tile_stage(TileProgram program) {
  const OverflowChecks checks = program.overflow_checks;
  return with_overflow_check(std::make_unique<TileStage>(std::move(program)), checks);
}

}  // namespace graft::cpu
