// The loops that apply one instruction to a tile. Highway compiles them once for each instruction set.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/vector/tile_ops.cpp"
#include <array>
#include <cstdlib>
#include <utility>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/cpu/vector/best_target.h"
#include "framework/cpu/vector/f32_format.h"
#include "framework/cpu/vector/tile_narrow-inl.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/vector/tile_steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

using ir::Op;

HWY_INLINE ptrdiff_t lanes() { return static_cast<ptrdiff_t>(hn::Lanes(d)); }

template <V (*operation)(V, V, V)>
void compute(const Tile& out_tile, const Tile& a_tile, const Tile& b_tile, const Tile& c_tile,
             TileSize size) {
  // Copies, which the stores below cannot alias.
  const Tile out = out_tile;
  const Tile a = a_tile;
  const Tile b = b_tile;
  const Tile c = c_tile;
  for (ptrdiff_t row = 0; row < size.rows; ++row) {
    float* to = out.data + row * out.row_stride;
    const float* first = a.data + row * a.row_stride;
    const float* second = b.data + row * b.row_stride;
    const float* third = c.data + row * c.row_stride;
    for (const float* end = to + size.columns; to < end; to += lanes()) {
      hn::StoreU(operation(hn::LoadU(d, first), hn::LoadU(d, second), hn::LoadU(d, third)), d, to);
      first += a.step;
      second += b.step;
      third += c.step;
    }
  }
}

// One loop for each operation of the table, in its order.
template <size_t... ops>
constexpr auto loops_on_floats(std::index_sequence<ops...> /*all*/) {
  return std::array<TileOps::Compute, sizeof...(ops)>{&compute<apply_to_floats<static_cast<Op>(ops)>>...};
}

template <size_t... ops>
constexpr auto loops_on_integers(std::index_sequence<ops...> /*all*/) {
  return std::array<TileOps::Compute, sizeof...(ops)>{&compute<apply_to_integers<static_cast<Op>(ops)>>...};
}

TileOps::Compute compute_for(Op op) {
  static constexpr auto loops = loops_on_floats(std::make_index_sequence<ir::op_count>{});
  return loops.at(static_cast<size_t>(op));
}

TileOps::Compute compute_integers_for(Op op) {
  static constexpr auto loops = loops_on_integers(std::make_index_sequence<ir::op_count>{});
  return loops.at(static_cast<size_t>(op));
}

// In the accumulating loops below, `op` joins what the target holds with a value. For a set, it is `second`.
template <Op op>
HWY_INLINE V join(V a, V b) {
  return apply_to_floats<op>(a, b, b);
}

template <Op op>
HWY_INLINE float join(float a, float b) {
  return hn::GetLane(join<op>(splat(a), splat(b)));
}

template <Op op>
HWY_INLINE V neutral() {
  if constexpr (op == Op::max) return hn::Neg(hn::Inf(d));
  if constexpr (op == Op::min) return hn::Inf(d);
  return splat(op == Op::mul ? 1 : 0);
}

template <Op op>
HWY_INLINE float join_lanes(V v) {
  if constexpr (op == Op::add) return hn::ReduceSum(d, v);
  if constexpr (op == Op::max || op == Op::min) {
    if (!hn::AllFalse(d, hn::IsNaN(v))) return hn::GetLane(hn::NaN(d));
    return op == Op::max ? hn::ReduceMax(d, v) : hn::ReduceMin(d, v);
  }
  float result = hn::GetLane(v);
  for (size_t lane = 1; lane < hn::Lanes(d); ++lane) result = join<op>(result, hn::ExtractLane(v, lane));
  return result;
}

// Two running values hide the latency of one.
template <Op op>
HWY_INLINE V join_row(V even, const float* from, ptrdiff_t step, ptrdiff_t columns) {
  V odd = neutral<op>();
  for (; columns >= 2 * lanes(); columns -= 2 * lanes(), from += 2 * step) {
    even = join<op>(even, hn::LoadU(d, from));
    odd = join<op>(odd, hn::LoadU(d, from + step));
  }
  for (; columns > 0; columns -= lanes(), from += step) {
    const Mask is_in_row = hn::FirstN(d, static_cast<size_t>(columns));
    odd = hn::IfThenElse(is_in_row, join<op>(odd, hn::LoadU(d, from)), odd);
  }
  return join<op>(even, odd);
}

// Each row gives one number. With a row stride of 0, the whole tile does.
template <Op op>
void reduce_rows(Strided out, Tile value, TileSize size) {
  V total = neutral<op>();
  for (ptrdiff_t row = 0; row < size.rows; ++row) {
    total = join_row<op>(total, value.data + row * value.row_stride, value.step, size.columns);
    const bool total_goes_on = out.row_stride == 0 && row + 1 < size.rows;
    if (total_goes_on) continue;
    float& result = out.data[row * out.row_stride];
    result = join<op>(result, join_lanes<op>(total));
    total = neutral<op>();
  }
}

template <Op op>
HWY_INLINE void join_into(float* to, V value, ptrdiff_t count) {
  if (count >= lanes()) {
    hn::StoreU(join<op>(hn::LoadU(d, to), value), d, to);
  } else {
    const auto tail = static_cast<size_t>(count);
    hn::StoreN(join<op>(hn::LoadN(d, to, tail), value), d, to, tail);
  }
}

// Each column gives one number.
template <Op op>
void reduce_columns(Strided out, Tile value, TileSize size) {
  for (ptrdiff_t column = 0; column < size.columns; column += lanes(), value.data += value.step) {
    // The vectors below one another are joined as if they were one long row.
    const V total = join_row<op>(neutral<op>(), value.data, value.row_stride, size.rows * lanes());
    join_into<op>(out.data + column, total, size.columns - column);
  }
}

template <Op op>
void accumulate(const Strided& out_elements, const Tile& value_tile, TileSize size) {
  const Strided out = out_elements;
  const Tile value = value_tile;
  if constexpr (op != Op::second) {
    if (out.column_stride == 0) return reduce_rows<op>(out, value, size);
    if (out.column_stride == 1 && out.row_stride == 0) return reduce_columns<op>(out, value, size);
  }
  for (ptrdiff_t row = 0; row < size.rows; ++row) {
    float* to = out.data + row * out.row_stride;
    const float* from = value.data + row * value.row_stride;
    if (out.column_stride == 1) {
      for (ptrdiff_t column = 0; column < size.columns; column += lanes(), from += value.step) {
        join_into<op>(to + column, hn::LoadU(d, from), size.columns - column);
      }
      continue;
    }
    for (ptrdiff_t column = 0; column < size.columns; ++column, to += out.column_stride) {
      *to = join<op>(*to, from[value.step == 0 ? 0 : column]);
    }
  }
}

TileOps::Accumulate accumulate_for(ir::Accumulator accumulator) {
  switch (accumulator) {
    case ir::Accumulator::set:
      return &accumulate<Op::second>;
    case ir::Accumulator::add:
      return &accumulate<Op::add>;
    case ir::Accumulator::mul:
      return &accumulate<Op::mul>;
    case ir::Accumulator::max:
      return &accumulate<Op::max>;
    case ir::Accumulator::min:
      return &accumulate<Op::min>;
    default:
      throw InternalError("a tile program accumulates in a way that it should have rewritten");
  }
}

// The lanes past a row's end hold 1, on which no operation takes a slow path.
void load(const Tile& out_tile, const Strided& source_elements, TileSize size) {
  const Tile out = out_tile;
  const Strided source = source_elements;
  for (ptrdiff_t row = 0; row < size.rows; ++row) {
    float* to = out.data + row * out.row_stride;
    const float* from = source.data + row * source.row_stride;
    ptrdiff_t column = 0;
    if (source.column_stride == 0) {
      for (; column < size.columns; column += lanes()) hn::StoreU(splat(*from), d, to + column);
    } else if (source.column_stride == 1) {
      for (; column + lanes() <= size.columns; column += lanes()) {
        hn::StoreU(hn::LoadU(d, from + column), d, to + column);
      }
      if (column == size.columns) continue;
      const auto tail = static_cast<size_t>(size.columns - column);
      hn::StoreU(hn::LoadNOr(splat(1), d, from + column, tail), d, to + column);
    } else {
      const ptrdiff_t last_vector = (size.columns - 1) / lanes();
      hn::StoreU(splat(1), d, to + last_vector * lanes());
      for (; column < size.columns; ++column) to[column] = from[column * source.column_stride];
    }
  }
}

void count(float* out, int64_t start, int64_t step, ptrdiff_t columns) {
  const int64_t largest = std::abs(start) + std::abs(step) * columns;
  if (largest >= f32_exact_integers) {
    for (ptrdiff_t column = 0; column < columns; ++column) {
      out[column] = static_cast<float>(start + step * column);
    }
    return;
  }
  for (ptrdiff_t column = 0; column < columns; column += lanes()) {
    const V positions = hn::Iota(d, static_cast<float>(column));
    const V numbers =
        hn::MulAdd(positions, splat(static_cast<float>(step)), splat(static_cast<float>(start)));
    hn::StoreU(numbers, d, out + column);
  }
}

void random(float* out, uint64_t key, int64_t start, int64_t step, ptrdiff_t columns) {
  // Adding to the state spares half of the multiplications, which are slow on 64 bits.
  uint64_t state = random_state(key, static_cast<uint64_t>(start));
  const uint64_t increment = static_cast<uint64_t>(step) * split_mix::step;
#pragma omp simd linear(state : increment)
  for (ptrdiff_t column = 0; column < columns; ++column) {
    out[column] = uniform_from_bits(mix_bits(state));
    state += increment;
  }
}

const TileOps* table_of_target() {
  static const TileOps ops{.lanes = lanes(),
                           .compute = &compute_for,
                           .compute_integers = &compute_integers_for,
                           .to_float = &compute<integer_to_float>,
                           .to_integer = &compute<float_to_integer>,
                           .accumulate = &accumulate_for,
                           .load = &load,
                           .load_narrow = &load_narrow,
                           .store_narrow = &store_narrow,
                           .count = &count,
                           .random = &random};
  return &ops;
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::cpu {

const TileOps& tile_ops() {
  static const TileOps& ops = *GRAFT_TABLE_OF_BEST_TARGET();
  return ops;
}

}  // namespace graft::cpu
#endif
