// Highway includes this once for each instruction set, so it has a toggle instead of an include guard.
#if defined(GRAFT_VECTOR_TILE_NARROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_VECTOR_TILE_NARROW_INL_H
#undef GRAFT_VECTOR_TILE_NARROW_INL_H
#else
#define GRAFT_VECTOR_TILE_NARROW_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include <hwy/highway.h>

#include "framework/base/element_type.h"
#include "framework/cpu/vector/f32_format.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/vector/tile_steps-inl.h"

HWY_BEFORE_NAMESPACE();
/// The tiles' loads and stores of bf16, f16, i8 and u8. In a tile, each element has 32 bits.
namespace graft::cpu::HWY_NAMESPACE {

/// What Highway moves an element of that type as.
template <class Stored>
using RawElement = std::conditional_t<std::is_integral_v<Stored>, Stored, uint16_t>;

template <class Stored>
HWY_INLINE V load_vector(const RawElement<Stored>* from) {
  const auto raw = hn::LoadU(hn::Rebind<RawElement<Stored>, Floats>(), from);
  if constexpr (std::is_integral_v<Stored>) {
    return hn::BitCast(d, hn::PromoteTo(integers, raw));
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return hn::BitCast(d, hn::ShiftLeft<bf16_dropped_bits>(hn::PromoteTo(lane_bits, raw)));
  } else {
    const V wide = hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(), raw));
    // Where it has no instruction for this, Highway takes infinity and NaN for numbers from 2^16 on.
    return hn::IfThenElse(hn::Ge(hn::Abs(wide), splat(0x1p16F)), hn::Or(wide, hn::Inf(d)), wide);
  }
}

template <class Stored>
HWY_INLINE void store_vector(V value, RawElement<Stored>* to) {
  const hn::Rebind<RawElement<Stored>, Floats> raw;
  if constexpr (std::is_integral_v<Stored>) {
    hn::StoreU(hn::DemoteTo(raw, hn::BitCast(integers, value)), raw, to);
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    hn::StoreU(hn::TruncateTo(raw, hn::BitCast(lane_bits, TileSteps::upper_half(value))), raw, to);
  } else {
    const auto bits = hn::BitCast(raw, hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), value));
    // Where it has no instruction for this, Highway sets all of a NaN's fraction, and not just its first bit.
    const auto quiet_nan = hn::Set(raw, 0x7E00);
    const auto sign = hn::And(bits, hn::Set(raw, 0x8000));
    hn::StoreU(hn::Or(sign, hn::Min(hn::Xor(bits, sign), quiet_nan)), raw, to);
  }
}

/// Elements that make no whole vector in memory go through an array. The lanes past a row's end repeat its
/// last element.
template <class Stored>
void load_narrow_as(const Tile out, const NarrowStrided source, TileSize size) {
  const auto lanes = static_cast<ptrdiff_t>(hn::Lanes(d));
  const ptrdiff_t stride = source.column_stride;
  for (ptrdiff_t row = 0; row < size.rows; ++row) {
    const auto* const first = static_cast<const RawElement<Stored>*>(source.data) + row * source.row_stride;
    float* const to = out.data + row * out.row_stride;
    ptrdiff_t column = 0;
    for (; stride == 1 && column + lanes <= size.columns; column += lanes)
      hn::StoreU(load_vector<Stored>(first + column), d, to + column);
    for (; column < size.columns; column += lanes) {
      std::array<RawElement<Stored>, max_vector_lanes> few{};
      for (ptrdiff_t lane = 0; lane < lanes; ++lane)
        few.at(lane) = first[std::min(column + lane, size.columns - 1) * stride];
      hn::StoreU(load_vector<Stored>(few.data()), d, to + column);
    }
  }
}

template <class Stored>
void store_narrow_as(const NarrowStrided out, const Tile value, TileSize size) {
  const auto lanes = static_cast<ptrdiff_t>(hn::Lanes(d));
  const ptrdiff_t stride = out.column_stride;
  for (ptrdiff_t row = 0; row < size.rows; ++row) {
    auto* const first = static_cast<RawElement<Stored>*>(out.data) + row * out.row_stride;
    const float* from = value.data + row * value.row_stride;
    ptrdiff_t column = 0;
    for (; stride == 1 && column + lanes <= size.columns; column += lanes, from += value.step)
      store_vector<Stored>(hn::LoadU(d, from), first + column);
    for (; column < size.columns; column += lanes, from += value.step) {
      const ptrdiff_t count = std::min(lanes, size.columns - column);
      std::array<RawElement<Stored>, max_vector_lanes> few{};
      store_vector<Stored>(hn::LoadN(d, from, static_cast<size_t>(count)), few.data());
      for (ptrdiff_t lane = 0; lane < count; ++lane) first[(column + lane) * stride] = few.at(lane);
    }
  }
}

inline void load_narrow(const Tile& out, const NarrowStrided& source, TileSize size) {
  with_stored_type(source.type, [&]<class Stored>(Stored) {
    if constexpr (sizeof(Stored) < sizeof(float)) load_narrow_as<Stored>(out, source, size);
  });
}

inline void store_narrow(const NarrowStrided& out, const Tile& value, TileSize size) {
  with_stored_type(out.type, [&]<class Stored>(Stored) {
    if constexpr (sizeof(Stored) < sizeof(float)) store_narrow_as<Stored>(out, value, size);
  });
}

}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
