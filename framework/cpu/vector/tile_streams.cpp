#include "framework/cpu/vector/tile_streams.h"

#include <bit>
#include <utility>

#include "framework/base/elements.h"
#include "framework/base/random.h"
#include "framework/ir/i64_ops.h"
#include "framework/runtime/overflow.h"

namespace graft::cpu {
namespace {

// How many columns lie evenly spaced in memory, and so can be taken at once.
int64_t columns_at_once(const Stream& stream, TileSize size) {
  return stream.gathers_columns ? 1 : size.columns;
}

// A load or a store that picks takes a whole row too.
int64_t columns_moved_at_once(const Stream& stream, TileSize size) {
  return stream.picks ? size.columns : columns_at_once(stream, size);
}

float lane_of(const Tile& row, int64_t column) { return row.data[row.step == 0 ? 0 : column]; }

void join_float(ir::Accumulator accumulator, float& held, float value) {
  if (accumulator == ir::Accumulator::set) {
    held = value;  // These may be the bits of an integer, which arithmetic would change.
  } else if (accumulator == ir::Accumulator::add) {
    held += value;
  } else {
    held = static_cast<float>(ir::op_info(ir::accumulator_info(accumulator).op).apply(held, value, 0));
  }
}

template <ir::Op op>
struct JoinExactly {
  void operator()(int32_t& held, float lane) const {
    const ir::i64::Result result = ir::i64::apply(op, held, std::bit_cast<int32_t>(lane), 0);
    if (!result.fits(/*is_i64=*/false)) [[unlikely]]
      throw runtime::OverflowFault{.target = target};
    held = static_cast<int32_t>(result.value);
  }

  ir::NodeId target;
};

// Calls `use(join)`, where `join(held, lane)` takes a lane into an i32. So the common accumulators get loops
// of their own, which are several times as fast as the general one.
template <class Use>
void with_integer_join(const Instruction& store, ir::NodeId target, const Use& use) {
  if (store.on_integers) {
    if (store.accumulator == ir::Accumulator::add) return use(JoinExactly<ir::Op::add>{target});
    if (store.accumulator == ir::Accumulator::max) return use(JoinExactly<ir::Op::max>{target});
    if (store.accumulator == ir::Accumulator::min) return use(JoinExactly<ir::Op::min>{target});
  }
  use([&](int32_t& held, float lane) {
    const double value = store.on_integers ? static_cast<double>(std::bit_cast<int32_t>(lane)) : lane;
    held = runtime::accumulate_integer(target, store.accumulator, held, value, store.on_integers);
  });
}

void count_integers(ir::NodeId target, float* to, int64_t start, int64_t stride, int64_t columns) {
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t position = start + stride * column;
    if (!std::in_range<int32_t>(position)) throw runtime::OverflowFault{.target = target};
    to[column] = std::bit_cast<float>(static_cast<int32_t>(position));
  }
}

}  // namespace

bool accumulates_integers(const Instruction& store, const TileProgram& program) {
  return holds_integers(program.streams[store.stream].type) && store.accumulator != ir::Accumulator::set;
}

// Cuts each row into pieces, and visits each with the point moved to its start.
template <class Visit>
void TileStreams::for_each_piece(TileSize size, int64_t columns_each, const Visit& visit) const {
  int64_t& row = point_[program_.row_iterator];
  int64_t& column = point_[program_.column_iterator];
  const int64_t first_row = row;
  const int64_t first_column = column;
  for (; row < first_row + size.rows; ++row) {
    for (column = first_column; column < first_column + size.columns; column += columns_each)
      visit(Piece{.row = row - first_row,
                  .column = column - first_column,
                  .size = {.rows = 1, .columns = columns_each}});
  }
  row = first_row;
  column = first_column;
}

// Of the element at the point.
int64_t TileStreams::address_of(const Stream& stream) const {
  int64_t address = stream.offset;
  for (size_t i = 0; i < stream.strides.size(); ++i) address += stream.strides[i] * point_[i];
  if (stream.has_lookups) address += runtime::looked_up_offset(stream.access, point_, context_);
  return address;
}

template <class Element>
Element* TileStreams::locate(const Stream& stream) const {
  return context_[stream.access.node].at<Element>(address_of(stream));
}

Strided TileStreams::elements(const Stream& stream) const {
  return {.data = locate<float>(stream),
          .row_stride = stream.strides[program_.row_iterator],
          .column_stride = column_stride(stream)};
}

NarrowStrided TileStreams::narrow_elements(const Stream& stream) const {
  return {.data = context_[stream.access.node].bytes_at(address_of(stream), size_of(stream.type)),
          .type = stream.type,
          .row_stride = stream.strides[program_.row_iterator],
          .column_stride = column_stride(stream)};
}

Tile TileStreams::in_place(const Stream& stream) const {
  return {
      .data = locate<float>(stream), .row_stride = stream.strides[program_.row_iterator], .step = ops_.lanes};
}

void TileStreams::load(const Stream& stream, const Tile& out, TileSize size) const {
  if (!stream.gathers_rows && !stream.gathers_columns) return load_evenly(stream, out, size);
  for_each_piece(size, columns_moved_at_once(stream, size), [&](const Piece& piece) {
    float* const to = out.data + piece.row * out.row_stride + piece.column;
    if (stream.picks) {
      pick(stream, to, piece.size.columns);
    } else if (stream.gathers_columns) {
      *to = load_element(stream);
    } else {
      load_evenly(stream, {.data = to, .step = out.step}, piece.size);
    }
  });
}

void TileStreams::load_evenly(const Stream& stream, const Tile& out, TileSize size) const {
  if (is_narrow(stream.type)) return ops_.load_narrow(out, narrow_elements(stream), size);
  ops_.load(out, elements(stream), size);
}

float TileStreams::load_element(const Stream& stream) const {
  if (!is_narrow(stream.type)) return *locate<float>(stream);
  const double value = read_element(stream.type, narrow_elements(stream).data);
  return holds_integers(stream.type) ? std::bit_cast<float>(static_cast<int32_t>(value))
                                     : static_cast<float>(value);
}

// Visits a row of the common gather or scatter, such as of each sample's label, without working out each
// address anew.
template <class Element, class Visit>
void TileStreams::for_each_picked(const Stream& stream, int64_t columns, const Visit& visit) const {
  const bool reads_i64 = stream.access.subscripts.back().index.lookups.front().reads_i64;
  if (reads_i64) return for_each_picked_by<int64_t, Element>(stream, columns, visit);
  for_each_picked_by<int32_t, Element>(stream, columns, visit);
}

template <class Integer, class Element, class Visit>
void TileStreams::for_each_picked_by(const Stream& stream, int64_t columns, const Visit& visit) const {
  const ir::Subscript& axis = stream.access.subscripts.back();
  const ir::Access& source = axis.index.lookups.front().source;
  const ir::Index& position = source.subscripts.front().index;
  const Integer* indices = context_[source.node].at<Integer>(value_of(position));
  const int64_t index_stride = position.scale(program_.column_iterator);
  const int64_t stride = column_stride(stream);

  Element* at_index_0 = locate<Element>(stream);
  at_index_0 -= indices[0] * axis.stride;
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t index = indices[column * index_stride];
    if (index < 0 || index >= axis.extent)
      throw runtime::IndexFault{
          .table = stream.access.node, .source = source.node, .index = index, .extent = axis.extent};
    visit(column, at_index_0[column * stride + index * axis.stride]);
  }
}

void TileStreams::pick(const Stream& stream, float* to, int64_t columns) const {
  for_each_picked<float>(stream, columns, [&](int64_t column, float element) { to[column] = element; });
}

void TileStreams::store_picked(const Instruction& instruction, const Tile& row, int64_t columns) const {
  const Stream& stream = program_.streams[instruction.stream];
  if (accumulates_integers(instruction, program_)) {
    with_integer_join(instruction, stream.access.node, [&](const auto& join) {
      for_each_picked<int32_t>(stream, columns,
                               [&](int64_t column, int32_t& held) { join(held, lane_of(row, column)); });
    });
  } else {
    for_each_picked<float>(stream, columns, [&](int64_t column, float& held) {
      join_float(instruction.accumulator, held, lane_of(row, column));
    });
  }
}

void TileStreams::store(const Instruction& instruction, TileOps::Accumulate accumulate, const Tile& value,
                        TileSize size) const {
  const Stream& stream = program_.streams[instruction.stream];
  const bool is_on_integers = accumulate == nullptr;
  if (!is_on_integers && !stream.gathers_columns && !stream.gathers_rows)
    return store_evenly(stream, accumulate, value, size);
  for_each_piece(size, columns_moved_at_once(stream, size), [&](const Piece& piece) {
    const int64_t column = value.step == 0 ? 0 : piece.column;
    const Tile from{.data = value.data + piece.row * value.row_stride + column, .step = value.step};
    if (stream.picks) {
      store_picked(instruction, from, piece.size.columns);
    } else if (is_on_integers) {
      store_integers(instruction, from, piece.size.columns);
    } else if (stream.gathers_columns && !is_narrow(stream.type)) {
      store_element(instruction, *from.data);
    } else {
      store_evenly(stream, accumulate, from, piece.size);
    }
  });
}

void TileStreams::store_evenly(const Stream& stream, TileOps::Accumulate accumulate, const Tile& value,
                               TileSize size) const {
  if (is_narrow(stream.type)) return ops_.store_narrow(narrow_elements(stream), value, size);
  accumulate(elements(stream), value, size);
}

void TileStreams::store_element(const Instruction& instruction, float value) const {
  join_float(instruction.accumulator, *locate<float>(program_.streams[instruction.stream]), value);
}

void TileStreams::store_integers(const Instruction& instruction, const Tile& row, int64_t columns) const {
  const Stream& stream = program_.streams[instruction.stream];
  int32_t* const first = locate<int32_t>(stream);
  const int64_t stride = column_stride(stream);
  with_integer_join(instruction, stream.access.node, [&](const auto& join) {
    for (int64_t column = 0; column < columns; ++column) join(first[column * stride], lane_of(row, column));
  });
}

void TileStreams::count(const Instruction& instruction, const Tile& out, TileSize size) const {
  const Stream& stream = program_.streams[instruction.stream];
  const int64_t stride = column_stride(stream);
  for_each_piece(size, columns_at_once(stream, size), [&](const Piece& piece) {
    float* const to = out.data + piece.row * out.row_stride + piece.column;
    const int64_t start = value_of(stream.indices.back());
    // A value that is the same along a row still fills one vector.
    const int64_t columns = out.step == 0 ? ops_.lanes : piece.size.columns;
    if (instruction.kind == Instruction::Kind::random) {
      ops_.random(to, random_key(stream, point_, context_), start, stride, columns);
    } else if (instruction.on_integers) {
      count_integers(instruction.target, to, start, stride, columns);
    } else if (stream.gathers_columns) {
      *to = static_cast<float>(start);
    } else {
      ops_.count(to, start, stride, columns);
    }
  });
}

uint64_t random_key(const Stream& stream, const int64_t* point, const runtime::StageContext& context) {
  uint64_t key = 0;
  for (size_t i = 0; i + 1 < stream.indices.size(); ++i)
    key = random_bits(key, static_cast<uint64_t>(runtime::evaluate(stream.indices[i], point, context)));
  return key;
}

}  // namespace graft::cpu
