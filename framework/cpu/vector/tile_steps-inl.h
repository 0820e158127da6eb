// Highway includes this once for each instruction set, so it has a toggle instead of an include guard.
#if defined(GRAFT_VECTOR_TILE_STEPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_VECTOR_TILE_STEPS_INL_H
#undef GRAFT_VECTOR_TILE_STEPS_INL_H
#else
#define GRAFT_VECTOR_TILE_STEPS_INL_H
#endif

#include <hwy/highway.h>

#include "framework/cpu/vector/f32_format.h"
#include "framework/cpu/vector/formulas-inl.h"
#include "framework/cpu/vector/tile_functions-inl.h"
#include "framework/ir/op.h"

HWY_BEFORE_NAMESPACE();
/// The scalar operations on Highway's vectors, for tiles.
namespace graft::cpu::HWY_NAMESPACE {

/// A vector's lanes, seen as bits.
constexpr hn::RebindToUnsigned<Floats> lane_bits;

/// What formulas-inl.h is made of. Each step that gives a number passes NaN on.
struct TileSteps {
  HWY_INLINE static V number(float value) { return splat(value); }
  HWY_INLINE static V add(V a, V b) { return hn::Add(a, b); }
  HWY_INLINE static V sub(V a, V b) { return hn::Sub(a, b); }
  HWY_INLINE static V mul(V a, V b) { return hn::Mul(a, b); }
  HWY_INLINE static V div(V a, V b) { return hn::Div(a, b); }
  HWY_INLINE static V mul_add(V a, V b, V c) { return hn::MulAdd(a, b, c); }
  HWY_INLINE static V sqrt(V a) { return hn::Sqrt(a); }
  HWY_INLINE static V round(V a) { return hn::Round(a); }
  HWY_INLINE static V floor(V a) { return hn::Floor(a); }
  HWY_INLINE static V negative(V a) { return hn::Neg(a); }
  HWY_INLINE static V magnitude(V a) { return hn::Abs(a); }
  HWY_INLINE static V with_sign_of(V a, V positive) { return hn::CopySignToAbs(positive, a); }

  HWY_INLINE static V bits(uint32_t pattern) { return hn::BitCast(d, hn::Set(lane_bits, pattern)); }
  HWY_INLINE static V bit_and(V a, V b) { return hn::And(a, b); }
  HWY_INLINE static V add_bits(V a, V b) {
    return hn::BitCast(d, hn::Add(hn::BitCast(lane_bits, a), hn::BitCast(lane_bits, b)));
  }
  HWY_INLINE static V upper_half(V a) {
    return hn::BitCast(d, hn::ShiftRight<bf16_dropped_bits>(hn::BitCast(lane_bits, a)));
  }

  HWY_INLINE static Mask less(V a, V b) { return hn::Lt(a, b); }
  HWY_INLINE static Mask less_equal(V a, V b) { return hn::Le(a, b); }
  HWY_INLINE static Mask greater(V a, V b) { return hn::Gt(a, b); }
  HWY_INLINE static Mask greater_equal(V a, V b) { return hn::Ge(a, b); }
  HWY_INLINE static Mask equal(V a, V b) { return hn::Eq(a, b); }
  HWY_INLINE static Mask not_equal(V a, V b) { return hn::Not(hn::Eq(a, b)); }
  HWY_INLINE static Mask is_nan(V a) { return hn::IsNaN(a); }
  HWY_INLINE static Mask is_nonzero(V a) { return not_equal(a, hn::Zero(d)); }
  HWY_INLINE static V choose(Mask test, V yes, V no) { return hn::IfThenElse(test, yes, no); }
  HWY_INLINE static V zero_unless(Mask test, V yes) { return hn::IfThenElseZero(test, yes); }

  HWY_INLINE static V larger(V a, V b) { return choose(hn::Or(greater(a, b), hn::IsNaN(a)), a, b); }
  HWY_INLINE static V smaller(V a, V b) { return choose(hn::Or(less(a, b), hn::IsNaN(a)), a, b); }
  HWY_INLINE static V at_least(V a, float limit) { return choose(less(a, splat(limit)), splat(limit), a); }
  HWY_INLINE static V at_most(V a, float limit) { return choose(greater(a, splat(limit)), splat(limit), a); }
  HWY_INLINE static V positive_part(V a) { return hn::IfThenZeroElse(less_equal(a, hn::Zero(d)), a); }

  HWY_INLINE static V sign(V a) {
    const V is_positive = zero_unless(greater(a, hn::Zero(d)), splat(1));
    const V is_negative = zero_unless(less(a, hn::Zero(d)), splat(1));
    return choose(hn::IsNaN(a), a, sub(is_positive, is_negative));
  }

  /// In two factors, so that the result overflows and underflows where it should.
  HWY_INLINE static V times_power_of_two(V a, V exponent) {
    const hn::RebindToSigned<Floats> di;
    const auto whole = hn::ConvertInRangeTo(di, exponent);
    const auto half = hn::ShiftRight<1>(whole);
    const auto bias = hn::Set(di, f32_exponent_bias);
    const V first = hn::BitCast(d, hn::ShiftLeft<f32_fraction_bits>(hn::Add(half, bias)));
    const V second = hn::BitCast(d, hn::ShiftLeft<f32_fraction_bits>(hn::Add(hn::Sub(whole, half), bias)));
    return mul(mul(a, first), second);
  }

  template <ir::Op op>
  HWY_INLINE static V other(V a, V b, V c) {
    return tile_function<op>(a, b, c);
  }
};

template <ir::Op op>
HWY_INLINE V apply_to_floats(V a, V b, V c) {
  const TileSteps steps;
  return formulas::apply<op>(steps, a, b, c);
}

// The rest works on vectors that hold the bits of integers.

constexpr hn::RebindToSigned<Floats> integers;

HWY_INLINE V integer_to_float(V a, V /*unused*/, V /*unused*/) {
  return hn::ConvertTo(d, hn::BitCast(integers, a));
}

HWY_INLINE V float_to_integer(V a, V /*unused*/, V /*unused*/) {
  const V number = hn::IfThenZeroElse(hn::IsNaN(a), a);
  return hn::BitCast(d, hn::ConvertTo(integers, number));
}

template <ir::Op op>
HWY_INLINE V apply_to_integers(V first, V second, V third) {
  using ir::Op;
  const auto a = hn::BitCast(integers, first);
  const auto b = hn::BitCast(integers, second);
  // clang-format off
  switch (op) {
    case Op::add: return hn::BitCast(d, hn::Add(a, b));
    case Op::sub: return hn::BitCast(d, hn::Sub(a, b));
    case Op::mul: return hn::BitCast(d, hn::Mul(a, b));
    case Op::max: return hn::BitCast(d, hn::Max(a, b));
    case Op::min: return hn::BitCast(d, hn::Min(a, b));
    default: return integers_lane_by_lane(op, first, second, third);
  }
  // clang-format on
}

}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
