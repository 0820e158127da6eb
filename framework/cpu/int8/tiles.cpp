// Chooses the tiles of an 8-bit product. Highway compiles this file once for each instruction set.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/int8/tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/short_sums-inl.h"
#include "framework/cpu/int8/tiles-inl.h"
#include "framework/cpu/int8/tiles.h"
#include "framework/cpu/narrow_instructions.h"
#include "framework/cpu/vector/best_target.h"
#include "framework/ir/quantise.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

template <class Way>
void survey_offsets(const Product& product, Survey& survey) {
  find_offsets<Way>(product, 0, survey);
}

template <class Way>
void multiply_columns(const Product& product, int64_t first_row, const Survey& survey, Lookahead& next) {
  const int32_t* const offsets = &survey.offsets[first_row];
  if (product.columns == Way::tile_panels * panel_rows)
    return multiply_tiles<Way, Way::tile_panels>(product, 0, offsets, next);
  for (int64_t column = 0; column < product.columns; column += panel_rows)
    multiply_tiles<Way, 1>(product.with_columns(column, panel_rows), 0, offsets, next);
}

template <class Way>
constexpr Tiles tiles_of{.rows = Way::tile_rows,
                         .columns = Way::tile_panels * panel_rows,
                         .survey_a = &survey_offsets<Way>,
                         .multiply = &multiply_columns<Way>};

const Tiles& best_tiles([[maybe_unused]] const Product& product, [[maybe_unused]] int zero_point_of_b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  static const bool has_vnni = narrow_instructions().int8;
  if (has_vnni) return tiles_of<Vnni>;
  if (zero_point_of_b > zero_point(ir::levels_for_narrow_sums)) return tiles_of<Widening>;
#if HWY_TARGET == HWY_AVX2
  // Fewer rows do not repay the survey of B, nor fewer columns that of A.
  constexpr int64_t fewest_rows = 24;
  constexpr int64_t fewest_columns = 64;
  if (product.rows >= fewest_rows && product.columns >= fewest_columns) return tiles_with_short_sums;
#endif
  return tiles_of<InPairs>;
#else
  return tiles_of<Widening>;
#endif
}

auto table_of_target() { return &best_tiles; }

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::cpu::int8 {

const Tiles& tiles_for(const Product& product, int zero_point) {
  static const auto for_best_target = GRAFT_TABLE_OF_BEST_TARGET();
  return for_best_target(product, zero_point);
}

}  // namespace graft::cpu::int8
#endif
