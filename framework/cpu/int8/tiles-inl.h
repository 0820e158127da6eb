// The tiles of an 8-bit product: a step of A times a step of each of some columns of B, added to sums that
// stay in registers.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_INT8_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_INT8_TILES_INL_H
#undef GRAFT_INT8_TILES_INL_H
#else
#define GRAFT_INT8_TILES_INL_H
#endif

#include <bit>
#include <cstring>

#include <hwy/highway.h>

#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/tiles.h"
#include "framework/cpu/vector/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

using namespace int8;

constexpr hn::RebindToSigned<decltype(d)> d_words;
constexpr hn::Repartition<int16_t, decltype(d)> d_halves;
constexpr hn::Repartition<uint8_t, decltype(d)> d_bytes;
using Words = hn::Vec<decltype(d_words)>;

constexpr int vectors_in_panel = panel_rows / lanes;

// The ways to add to each word of `sums` the four products of a step of B, unsigned, and one of A, signed.
// Each names the tile that it has registers for.

// On any processor: the even bytes and the odd ones are widened to 16 bits.
struct Widening {
  static constexpr int tile_rows = 2;
  static constexpr int tile_panels = 1;

  static HWY_INLINE void add(Words& sums, Words b, Words a) {
    const auto b_pairs = hn::BitCast(hn::RebindToUnsigned<decltype(d_halves)>(), b);
    const auto b_even = hn::And(hn::BitCast(d_halves, b), hn::Set(d_halves, 0xFF));
    const auto b_odd = hn::BitCast(d_halves, hn::ShiftRight<8>(b_pairs));
    const auto a_even = hn::ShiftRight<8>(hn::ShiftLeft<8>(hn::BitCast(d_halves, a)));
    const auto a_odd = hn::ShiftRight<8>(hn::BitCast(d_halves, a));
    sums = hn::Add(sums, hn::WidenMulPairwiseAdd(d_words, b_even, a_even));
    sums = hn::Add(sums, hn::WidenMulPairwiseAdd(d_words, b_odd, a_odd));
  }
};

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
constexpr bool is_avx512 = HWY_TARGET == HWY_AVX3;

// Or else GCC puts all of a step's additions after all its multiplications, and runs out of registers.
HWY_INLINE void finish_here(Words& sums) { asm volatile("" : "+v"(sums.raw)); }

// Pairs of products are added in 16 bits, where they fit only with `ir::levels_for_narrow_sums`.
struct InPairs {
  static constexpr int tile_rows = is_avx512 ? 6 : 4;
  static constexpr int tile_panels = is_avx512 ? 4 : 1;

  static HWY_INLINE void add(Words& sums, Words b, Words a) {
    const auto signed_a = hn::BitCast(hn::RebindToSigned<decltype(d_bytes)>(), a);
    const auto pairs = hn::SatWidenMulPairwiseAdd(d_halves, hn::BitCast(d_bytes, b), signed_a);
    sums = hn::Add(sums, hn::WidenMulPairwiseAdd(d_words, pairs, hn::Set(d_halves, 1)));
    finish_here(sums);
  }
};

// One instruction. Its intrinsic would need another target of Highway, and so another copy of all vector
// code.
struct Vnni {
  static constexpr int tile_rows = 6;
  static constexpr int tile_panels = is_avx512 ? 4 : 1;

  static HWY_INLINE void add(Words& sums, Words b, Words a) {
    if constexpr (is_avx512) {
      asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(b.raw), "v"(a.raw));
    } else {
      asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(b.raw), "x"(a.raw));
    }
  }
};
#endif

HWY_INLINE Words load_steps(const std::byte* from) {
  return hn::BitCast(d_words, hn::LoadU(d_bytes, reinterpret_cast<const uint8_t*>(from)));
}

HWY_INLINE Words broadcast_step(const std::byte* from) {
  int32_t step = 0;
  std::memcpy(&step, from, sizeof(step));
  return hn::Set(d_words, step);
}

template <class Way>
void find_offsets(const Product& product, int64_t first_row, Survey& survey) {
  const Words zeros = hn::BitCast(d_words, hn::Set(d_bytes, static_cast<uint8_t>(survey.zero_point)));
  for (int64_t row = first_row; row < product.rows; ++row) {
    const std::byte* const a = product.a.from(row).values;
    Words sums = hn::Zero(d_words);
    for (int64_t k = 0; k < product.depth; k += lanes * step_bytes) Way::add(sums, zeros, load_steps(a + k));
    survey.offsets[row] = -hn::ReduceSum(d_words, sums);
  }
}

// The sums of a tile of C, in registers.
template <class Way, int rows, int panels>
struct Tile {
  static constexpr int vectors = panels * vectors_in_panel;
  Words sums[rows][vectors];

  HWY_INLINE explicit Tile(const int32_t* offsets) {
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
      GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) sums[i][j] = hn::Set(d_words, offsets[i]);
    }
  }

  HWY_INLINE void add_step(const std::byte* a, int64_t a_row_bytes, const std::byte* b, int64_t panel_bytes) {
    Words columns[vectors];
    GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) columns[j] =
        load_steps(b + j / vectors_in_panel * panel_bytes + j % vectors_in_panel * sizeof(Words));
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
      const Words step = broadcast_step(a + i * a_row_bytes);
      GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) Way::add(sums[i][j], columns[j], step);
    }
  }

  HWY_INLINE void store(int32_t* to) const {
    GRAFT_UNROLLED for (int i = 0; i < rows; ++i) {
      GRAFT_UNROLLED for (int j = 0; j < vectors; ++j, to += lanes) hn::Store(sums[i][j], d_words, to);
    }
  }
};

// Scales a tile's sums into C. Inlined, it would crowd the sums out of their registers.
template <int vectors>
HWY_NOINLINE void write_tile(const Product& product, int64_t first_row, int64_t rows, const int32_t* sums) {
  V column_scales[vectors];
  GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) column_scales[j] =
      hn::LoadU(d, product.b.scales + j * lanes);
  const Product tile = product.with_rows(first_row, rows);
  for (int64_t i = 0; i < rows; ++i, sums += vectors * lanes) {
    const V row_scale = hn::Set(d, tile.factor * tile.a.scales[i]);
    GRAFT_UNROLLED for (int j = 0; j < vectors; ++j) {
      // The scales meet first: either alone might take a sum past the largest float.
      const V scale = hn::Mul(row_scale, column_scales[j]);
      const V sum = hn::ConvertTo(d, hn::Load(d_words, sums + j * lanes));
      const int64_t left = tile.columns - j * lanes;
      if (left <= 0) break;
      float* const c = tile.c + i * tile.c_stride + j * lanes;
      if (HWY_LIKELY(left >= lanes)) {
        hn::StoreU(hn::MulAdd(sum, scale, tile.adds ? hn::LoadU(d, c) : hn::Zero(d)), d, c);
      } else {
        const auto count = static_cast<size_t>(left);
        hn::StoreN(hn::MulAdd(sum, scale, tile.adds ? hn::LoadN(d, c, count) : hn::Zero(d)), d, c, count);
      }
    }
  }
}

// Whole tiles from this row on, and then ever smaller ones for the rows that are left.
template <class Way, int panels, int rows = Way::tile_rows>
HWY_NOINLINE void multiply_tiles(const Product& product, int64_t row, const int32_t* offsets,
                                 Lookahead& next) {
  const int64_t a_row_bytes = product.a.row_bytes;
  const int64_t panel_bytes = panel_rows * product.b.row_bytes;
  for (; row + rows <= product.rows; row += rows) {
    Tile<Way, rows, panels> tile(offsets + row);
    const std::byte* a = product.a.from(row).values;
    const std::byte* b = product.b.values;
    for (const std::byte* const last = a + product.depth; a != last;) {
      next.fetch();
#pragma GCC unroll 2
      for (int64_t step = 0; step < Lookahead::steps_per_fetch; ++step) {
        tile.add_step(a, a_row_bytes, b, panel_bytes);
        a += step_bytes;
        b += panel_step_bytes;
      }
    }
    HWY_ALIGN int32_t sums[rows * panels * panel_rows];
    tile.store(sums);
    write_tile<panels * vectors_in_panel>(product, row, rows, sums);
  }
  if constexpr (rows > 1) {
    constexpr int fewer_rows = std::bit_floor(unsigned{rows - 1});
    if (row < product.rows) multiply_tiles<Way, panels, fewer_rows>(product, row, offsets, next);
  }
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
