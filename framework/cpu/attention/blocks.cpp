// Highway compiles these loops once for each instruction set.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/attention/blocks.cpp"
#include <algorithm>
#include <array>
#include <cstddef>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/cpu/attention/blocks.h"
#include "framework/cpu/vector/best_target.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::attention::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> d;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d));

void fill(const Block& block, float value) {
  const auto [data, runs, run_stride, run_length] = block;
  const auto values = hn::Set(d, value);
  for (int64_t i = 0; i < runs; ++i) {
    float* const run = data + i * run_stride;
    int64_t j = 0;
    for (; j + lanes <= run_length; j += lanes) hn::StoreU(values, d, run + j);
    if (j < run_length) hn::StoreN(values, d, run + j, static_cast<size_t>(run_length - j));
  }
}

// Magnitudes are in the order of their bits, with NaN above all.
bool is_below(const Block& block, float limit) {
  constexpr hn::RebindToSigned<decltype(d)> bits;
  const auto [data, runs, run_stride, run_length] = block;
  auto largest = hn::Zero(bits);
  for (int64_t i = 0; i < runs; ++i) {
    const float* const run = data + i * run_stride;
    int64_t j = 0;
    for (; j + lanes <= run_length; j += lanes)
      largest = hn::Max(largest, hn::BitCast(bits, hn::Abs(hn::LoadU(d, run + j))));
    if (j == run_length) continue;
    const auto rest = hn::LoadN(d, run + j, static_cast<size_t>(run_length - j));
    largest = hn::Max(largest, hn::BitCast(bits, hn::Abs(rest)));
  }
  return hn::AllTrue(bits, hn::Lt(largest, hn::BitCast(bits, hn::Set(d, limit))));
}

// A tile of sums takes half of the registers.
constexpr size_t tile_rows = 4;
constexpr size_t tile_vectors = lanes >= 16 ? 4 : 2;

// Only the last of the vectors may be partly filled.
template <size_t rows, size_t vectors>
void add_nonzero_tile(const Gemm& tile) {
  const auto last_lanes = static_cast<size_t>(tile.columns) - (vectors - 1) * lanes;
  const auto load = [&](const float* row, size_t j) HWY_ATTR {
    return j + 1 < vectors ? hn::LoadU(d, row + j * lanes) : hn::LoadN(d, row + j * lanes, last_lanes);
  };
  std::array<hn::Vec<decltype(d)>, rows * vectors> sums;
  HWY_UNROLL(16)
  for (auto& sum : sums) sum = hn::Zero(d);

  for (int64_t k = 0; k < tile.depth; ++k) {
    std::array<hn::Vec<decltype(d)>, vectors> values;
    HWY_UNROLL(4)
    for (size_t j = 0; j < vectors; ++j) values[j] = load(tile.b.at(k, 0), j);
    HWY_UNROLL(4)
    for (size_t i = 0; i < rows; ++i) {
      const float weight = *tile.a.at(static_cast<int64_t>(i), k);
      if (HWY_UNLIKELY(weight == 0)) continue;
      HWY_UNROLL(4)
      for (size_t j = 0; j < vectors; ++j)
        sums[i * vectors + j] = hn::MulAdd(hn::Set(d, weight), values[j], sums[i * vectors + j]);
    }
  }

  HWY_UNROLL(16)
  for (size_t at = 0; at < sums.size(); ++at) {
    float* const row = tile.c + static_cast<int64_t>(at / vectors) * tile.c_stride;
    const size_t j = at % vectors;
    const auto total = hn::MulAdd(sums[at], hn::Set(d, tile.scale), load(row, j));
    hn::StoreN(total, d, row + j * lanes, j + 1 < vectors ? size_t{lanes} : last_lanes);
  }
}

template <size_t vectors>
void add_nonzero_panel(const Gemm& panel) {
  constexpr std::array by_rows{&add_nonzero_tile<1, vectors>, &add_nonzero_tile<2, vectors>,
                               &add_nonzero_tile<3, vectors>, &add_nonzero_tile<tile_rows, vectors>};
  for (int64_t row = 0; row < panel.rows; row += tile_rows) {
    const Gemm tile = panel.with_rows(row, tile_rows);
    by_rows[static_cast<size_t>(tile.rows - 1)](tile);
  }
}

void add_nonzero_products(const Gemm& gemm) {
  // So many rows of B stay in the L1 cache for all tiles.
  constexpr int64_t block_depth = 32;
  constexpr int64_t panel_columns = tile_vectors * lanes;
  for (int64_t k = 0; k < gemm.depth; k += block_depth) {
    const Gemm block = gemm.with_depth(k, block_depth);
    int64_t n = 0;
    for (; n + panel_columns <= block.columns; n += panel_columns)
      add_nonzero_panel<tile_vectors>(block.with_columns(n, panel_columns));
    for (; n < block.columns; n += lanes) add_nonzero_panel<1>(block.with_columns(n, lanes));
  }
}

const BlockKernels* table_of_target() {
  static constexpr BlockKernels kernels{
      .fill = &fill, .is_below = &is_below, .add_nonzero_products = &add_nonzero_products};
  return &kernels;
}

}  // namespace
}  // namespace graft::cpu::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::cpu::attention {

const BlockKernels& block_kernels() {
  static const BlockKernels& kernels = *GRAFT_TABLE_OF_BEST_TARGET();
  return kernels;
}

}  // namespace graft::cpu::attention
#endif
