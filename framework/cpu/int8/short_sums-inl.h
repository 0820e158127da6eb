// Tiles for AVX2 without VNNI, where widening each pair of products to 32 bits takes half of the time.
//
// These add up a whole *run* of 8 steps in 16 bits, if that is certain to be exact. Each half of a word then
// holds the dot product of 16 values of A with 16 of B. A dot product's square is at most the product of its
// operands' *energies*, their sums of squares (Cauchy-Schwarz). Rotated values seldom come near their peak,
// so most runs pass that test, and the others are widened at every step. B's zero point does overflow, but
// its share is cancelled modulo 2^16. So the bits of the result are those of any other tiles.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_SHORT_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_SHORT_SUMS_INL_H
#undef GRAFT_SHORT_SUMS_INL_H
#else
#define GRAFT_SHORT_SUMS_INL_H
#endif

#include <cstdint>
#include <limits>
#include <type_traits>

#include <hwy/highway.h>

#include "framework/cpu/int8/tiles-inl.h"

#if HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToUnsigned<decltype(d_halves)> d_energies;
constexpr hn::RebindToSigned<decltype(d_bytes)> d_signed_bytes;
using Energies = hn::Vec<decltype(d_energies)>;

constexpr int64_t run_steps = run_bytes / step_bytes;
static_assert(run_steps == lanes && run_steps == Lookahead::steps_per_fetch);

struct InHalves {
  static HWY_INLINE void add(Words& sums, Words b, Words a) {
    const auto pairs =
        hn::SatWidenMulPairwiseAdd(d_halves, hn::BitCast(d_bytes, b), hn::BitCast(d_signed_bytes, a));
    sums = hn::BitCast(d_words, hn::Add(hn::BitCast(d_halves, sums), pairs));
    finish_here(sums);
  }
};

// For each pair of signed bytes, half of its energy, rounded up. Eight of these still fit into 16 bits.
HWY_INLINE Energies halved_energies(Words steps) {
  const auto sizes = hn::Abs(hn::BitCast(d_signed_bytes, steps));
  const auto squares = hn::SatWidenMulPairwiseAdd(d_halves, hn::BitCast(d_bytes, sizes), sizes);
  return hn::AverageRound(hn::BitCast(d_energies, squares), hn::Zero(d_energies));
}

HWY_INLINE bool fits_halves(uint32_t halved_energy_of_a, uint32_t halved_energy_of_b) {
  constexpr uint32_t largest_sum = std::numeric_limits<int16_t>::max();
  return halved_energy_of_a * halved_energy_of_b <= largest_sum * largest_sum / 4;
}

// Every word gets the total of all lower halves, and that of all upper ones.
template <class Halves>
HWY_INLINE Halves add_up_words(Halves halves) {
  const hn::DFromV<Halves> tag;
  halves = hn::Add(halves, hn::SwapAdjacentBlocks(halves));
  halves = hn::Add(halves, hn::BitCast(tag, hn::Shuffle1032(hn::BitCast(d_words, halves))));
  return hn::Add(halves, hn::BitCast(tag, hn::Shuffle2301(hn::BitCast(d_words, halves))));
}

HWY_INLINE RunOfTile survey_run(const std::byte* a, int64_t row_bytes, int zero_point) {
  const auto factor = hn::Set(d_halves, static_cast<int16_t>(-zero_point));
  RunOfTile run;
  Energies most = hn::Zero(d_energies);
  GRAFT_UNROLLED for (int i = 0; i < RunOfTile::rows; ++i) {
    const Words steps = load_steps(a + i * row_bytes);
    most = hn::Max(most, add_up_words(halved_energies(steps)));
    const auto totals = add_up_words(
        hn::SatWidenMulPairwiseAdd(d_halves, hn::Set(d_bytes, 1), hn::BitCast(d_signed_bytes, steps)));
    run.offsets[i] = hn::GetLane(hn::WidenMulPairwiseAdd(d_words, totals, factor));
    run.offsets_in_halves[i] = hn::GetLane(hn::BitCast(d_words, hn::Mul(totals, factor)));
  }
  run.halved_energy = hn::ReduceMax(d_energies, most);
  return run;
}

void survey_runs_of_a(const Product& product, Survey& survey) {
  RunOfTile* run = survey.runs_of_a.data();
  int64_t row = 0;
  for (; row + RunOfTile::rows <= product.rows; row += RunOfTile::rows) {
    for (int64_t k = 0; k < product.depth; k += run_bytes)
      *run++ = survey_run(product.a.from(row).values + k, product.a.row_bytes, survey.zero_point);
  }
  find_offsets<InPairs>(product, row, survey);
}

void survey_runs_of_b(const Product& product, Survey& survey) {
  const auto zeros = hn::Set(d_bytes, static_cast<uint8_t>(survey.zero_point));
  const std::byte* b = product.b.values;
  for (int64_t run = 0; run < product.depth / run_bytes; ++run, b += run_steps * panel_step_bytes) {
    Energies most = hn::Zero(d_energies);
    GRAFT_UNROLLED for (int j = 0; j < vectors_in_panel; ++j) {
      Energies sums = hn::Zero(d_energies);
      GRAFT_UNROLLED for (int64_t step = 0; step < run_steps; ++step) {
        const auto bytes = hn::BitCast(d_bytes, load_steps(b + step * panel_step_bytes + j * sizeof(Words)));
        sums = hn::Add(sums, halved_energies(hn::BitCast(d_words, hn::Sub(bytes, zeros))));
      }
      most = hn::Max(most, sums);
    }
    survey.halved_energies_of_b[run] = hn::ReduceMax(d_energies, most);
  }
}

// Inlined, it would keep the 32-bit sums in the registers that the tile needs.
template <class Way>
HWY_NOINLINE void add_run(const int32_t* offsets, const std::byte* a, int64_t a_row_bytes, const std::byte* b,
                          int32_t* sums) {
  Tile<Way, RunOfTile::rows, 1> tile(offsets);
  GRAFT_UNROLLED for (int64_t step = 0; step < run_steps; ++step)
      tile.add_step(a + step * step_bytes, a_row_bytes, b + step * panel_step_bytes, 0);
  GRAFT_UNROLLED for (const auto& row : tile.sums) {
    GRAFT_UNROLLED for (Words sum : row) {
      if constexpr (std::is_same_v<Way, InHalves>)
        sum = hn::WidenMulPairwiseAdd(d_words, hn::BitCast(d_halves, sum), hn::Set(d_halves, 1));
      hn::Store(hn::Add(hn::Load(d_words, sums), sum), d_words, sums);
      sums += lanes;
    }
  }
}

HWY_NOINLINE void multiply_in_runs(const Product& product, int64_t first_row, const Survey& survey,
                                   Lookahead& next) {
  constexpr int rows = RunOfTile::rows;
  const int64_t runs = product.depth / run_bytes;
  const int64_t a_row_bytes = product.a.row_bytes;
  const RunOfTile* run = &survey.runs_of_a[first_row / rows * runs];
  int64_t row = 0;
  for (; row + rows <= product.rows; row += rows) {
    HWY_ALIGN int32_t sums[rows * panel_rows]{};
    const std::byte* a = product.a.from(row).values;
    const std::byte* b = product.b.values;
    for (int64_t i = 0; i < runs; ++i, ++run, a += run_bytes, b += run_steps * panel_step_bytes) {
      next.fetch();
      if (HWY_LIKELY(fits_halves(run->halved_energy, survey.halved_energies_of_b[i]))) {
        add_run<InHalves>(run->offsets_in_halves.data(), a, a_row_bytes, b, sums);
      } else {
        add_run<InPairs>(run->offsets.data(), a, a_row_bytes, b, sums);
      }
    }
    write_tile<vectors_in_panel>(product, row, rows, sums);
  }
  if (row < product.rows) multiply_tiles<InPairs, 1>(product, row, &survey.offsets[first_row], next);
}

constexpr Tiles tiles_with_short_sums{.rows = RunOfTile::rows,
                                      .columns = panel_rows,
                                      .survey_a = &survey_runs_of_a,
                                      .survey_b = &survey_runs_of_b,
                                      .multiply = &multiply_in_runs};

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#endif
