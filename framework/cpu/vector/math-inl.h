// Highway includes this once for each instruction set, so it has a toggle instead of an include guard.
#if defined(GRAFT_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_VECTOR_MATH_INL_H
#undef GRAFT_VECTOR_MATH_INL_H
#else
#define GRAFT_VECTOR_MATH_INL_H
#endif

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "framework/cpu/vector/formulas-inl.h"
#include "framework/ir/integers.h"

HWY_BEFORE_NAMESPACE();
/// The scalar operations on whole vectors. Unlike Highway's own, they hold for every input, NaN and infinity
/// too.
namespace graft::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using V = hn::Vec<Floats>;
constexpr Floats d;

HWY_INLINE V splat(float value) { return hn::Set(d, value); }
HWY_INLINE V keep_nan(V source, V result) { return hn::IfThenElse(hn::IsNaN(source), source, result); }
HWY_INLINE V one_if(hn::Mask<Floats> mask) { return hn::IfThenElseZero(mask, splat(1)); }
HWY_INLINE auto is_nonzero(V a) { return hn::Not(hn::Eq(a, hn::Zero(d))); }
HWY_INLINE V larger(V a, V b) { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); }
HWY_INLINE V smaller(V a, V b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); }

/// What the formulas are made of. Each passes NaN on.
struct Steps {
  HWY_INLINE static V number(float value) { return splat(value); }
  HWY_INLINE static V add(V a, V b) { return hn::Add(a, b); }
  HWY_INLINE static V mul(V a, V b) { return hn::Mul(a, b); }
  HWY_INLINE static V div(V a, V b) { return hn::Div(a, b); }
  HWY_INLINE static V mul_add(V a, V b, V c) { return hn::MulAdd(a, b, c); }
  HWY_INLINE static V round(V a) { return hn::Round(a); }
  HWY_INLINE static V negative(V a) { return hn::Neg(a); }
  HWY_INLINE static V magnitude(V a) { return hn::Abs(a); }
  HWY_INLINE static V with_sign_of(V a, V positive) { return hn::CopySignToAbs(positive, a); }
  HWY_INLINE static V if_below(V a, float limit, V yes, V no) {
    return hn::IfThenElse(hn::Lt(a, splat(limit)), yes, no);
  }
  HWY_INLINE static V at_least(V a, float limit) { return if_below(a, limit, splat(limit), a); }
  HWY_INLINE static V at_most(V a, float limit) {
    return hn::IfThenElse(hn::Gt(a, splat(limit)), splat(limit), a);
  }

  /// In two factors, so that the result overflows and underflows where it should.
  HWY_INLINE static V times_power_of_two(V a, V exponent) {
    const hn::RebindToSigned<Floats> di;
    const auto whole = hn::ConvertInRangeTo(di, exponent);
    const auto half = hn::ShiftRight<1>(whole);
    const auto bias = hn::Set(di, 127);
    const V first = hn::BitCast(d, hn::ShiftLeft<23>(hn::Add(half, bias)));
    const V second = hn::BitCast(d, hn::ShiftLeft<23>(hn::Add(hn::Sub(whole, half), bias)));
    return hn::Mul(hn::Mul(a, first), second);
  }
};
constexpr Steps steps;

/// Mends a logarithm where its argument is not positive and finite.
HWY_INLINE V with_log_limits(V argument, V result) {
  result = hn::IfThenElse(hn::Eq(argument, hn::Inf(d)), argument, result);
  result = hn::IfThenElse(hn::Gt(argument, hn::Zero(d)), result, hn::NaN(d));
  return hn::IfThenElse(hn::Eq(argument, hn::Zero(d)), hn::Neg(hn::Inf(d)), result);
}

HWY_INLINE V logarithm(V a) { return with_log_limits(a, hn::Log(d, a)); }

using Lanes = std::array<float, 16>;

HWY_INLINE Lanes lanes_of(V a) {
  Lanes values{};
  hn::StoreU(a, d, values.data());
  return values;
}

/// For the rare inputs that a vector formula does not cover.
HWY_NOINLINE inline V lane_by_lane(ir::Op op, V a, V b) {
  Lanes first = lanes_of(a);
  const Lanes second = lanes_of(b);
  for (size_t i = 0; i < hn::Lanes(d); ++i)
    first.at(i) = static_cast<float>(ir::op_info(op).apply(first.at(i), second.at(i), 0));
  return hn::LoadU(d, first.data());
}

/// A formula's result where it holds, and the operation's own elsewhere. No lane's bits may depend on its
/// neighbours: past a row's end, those are whatever the memory held.
HWY_INLINE V where_covered(hn::Mask<Floats> is_covered, V result, ir::Op op, V a, V b) {
  return hn::AllTrue(d, is_covered) ? result : hn::IfThenElse(is_covered, result, lane_by_lane(op, a, b));
}

/// e^(b ln a), in f64: the exponential multiplies the logarithm's rounding by up to 88.
HWY_INLINE V power_of_positive(V a, V b) {
  const hn::CappedTag<double, 8> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  const auto limit = hn::Set(wide, 200.0);  // Past it, the result is 0 or infinite in f32.
  Lanes results = lanes_of(a);
  const Lanes exponents = lanes_of(b);
  for (size_t i = 0; i < hn::Lanes(d); i += hn::Lanes(wide)) {
    const auto base = hn::PromoteTo(wide, hn::LoadU(narrow, results.data() + i));
    const auto exponent = hn::PromoteTo(wide, hn::LoadU(narrow, exponents.data() + i));
    const auto growth = hn::Clamp(hn::Mul(exponent, hn::Log(wide, base)), hn::Neg(limit), limit);
    hn::StoreU(hn::DemoteTo(narrow, hn::Exp(wide, growth)), narrow, results.data() + i);
  }
  return hn::LoadU(d, results.data());
}

HWY_INLINE V power(V a, V b) {
  const auto is_ordinary = hn::And(hn::And(hn::Gt(a, hn::Zero(d)), hn::IsFinite(a)), hn::IsFinite(b));
  return where_covered(is_ordinary, power_of_positive(a, b), ir::Op::pow, a, b);
}

HWY_INLINE auto is_small_angle(V a) { return hn::Lt(hn::Abs(a), splat(1000)); }

template <ir::Op op>
HWY_INLINE V apply(V a, V b, V c) {
  using enum ir::Op;
  const V zero = hn::Zero(d);
  // clang-format off
  switch (op) {
    case neg: return hn::Neg(a);
    case abs: return hn::Abs(a);
    case sign: return keep_nan(a, hn::Sub(one_if(hn::Gt(a, zero)), one_if(hn::Lt(a, zero))));
    case floor: return hn::Floor(a);
    case relu: return hn::IfThenZeroElse(hn::Le(a, zero), a);
    case sqrt: return hn::Sqrt(a);
    case exp: return formulas::exponential(steps, a);
    case expm1: return formulas::exponential_minus_one(steps, a);
    case log: return logarithm(a);
    case log1p: return with_log_limits(hn::Add(a, splat(1)), hn::Log1p(d, a));
    case tanh: return formulas::hyperbolic_tangent(steps, a);
    case sigmoid: return formulas::logistic(steps, a);
    case erf: return formulas::error_function(steps, a);
    case sin: return where_covered(is_small_angle(a), hn::Sin(d, a), op, a, a);
    case cos: return where_covered(is_small_angle(a), hn::Cos(d, a), op, a, a);
    case second: return b;
    case add: return hn::Add(a, b);
    case sub: return hn::Sub(a, b);
    case mul: return hn::Mul(a, b);
    case div: return hn::Div(a, b);
    case pow: return power(a, b);
    case max: return larger(a, b);
    case min: return smaller(a, b);
    case relu_gate: return hn::IfThenElseZero(hn::Gt(a, zero), b);
    case nonzero_gate: return hn::IfThenElseZero(is_nonzero(a), b);
    case nonzero_mul: return hn::IfThenElseZero(is_nonzero(a), hn::Mul(a, b));
    case less: return one_if(hn::Lt(a, b));
    case less_equal: return one_if(hn::Le(a, b));
    case greater: return one_if(hn::Gt(a, b));
    case greater_equal: return one_if(hn::Ge(a, b));
    case equal: return one_if(hn::Eq(a, b));
    case not_equal: return one_if(hn::Not(hn::Eq(a, b)));
    case select: return hn::IfThenElse(is_nonzero(a), b, c);
    case mul_add: return hn::MulAdd(a, b, c);
    case identity: case first: case constant: case load: case position: case random: return a;
  }
  // clang-format on
  return a;
}

// The rest works on vectors that hold the bits of integers.

constexpr hn::RebindToSigned<Floats> integers;

HWY_INLINE V integer_to_float(V a, V /*unused*/, V /*unused*/) {
  return hn::ConvertTo(d, hn::BitCast(integers, a));
}

HWY_INLINE V float_to_integer(V a, V /*unused*/, V /*unused*/) {
  return hn::BitCast(d, hn::ConvertTo(integers, hn::IfThenZeroElse(hn::IsNaN(a), a)));
}

template <ir::Op op>
HWY_INLINE V apply_to_integers(V first, V second, V /*unused*/) {
  const auto a = hn::BitCast(integers, first);
  const auto b = hn::BitCast(integers, second);
  if constexpr (op == ir::Op::add) return hn::BitCast(d, hn::Add(a, b));
  if constexpr (op == ir::Op::sub) return hn::BitCast(d, hn::Sub(a, b));
  if constexpr (op == ir::Op::mul) return hn::BitCast(d, hn::Mul(a, b));
  return hn::BitCast(d, op == ir::Op::max ? hn::Max(a, b) : hn::Min(a, b));
}

HWY_INLINE V integer_power(V a, V b, V /*unused*/) {
  constexpr int32_t no_integer = 1 << 30;
  Lanes results = lanes_of(a);
  const Lanes exponents = lanes_of(b);
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    const double exact =
        std::pow(std::bit_cast<int32_t>(results.at(i)), std::bit_cast<int32_t>(exponents.at(i)));
    results.at(i) = std::bit_cast<float>(ir::fits_integer(exact) ? ir::to_integer(exact) : no_integer);
  }
  return hn::LoadU(d, results.data());
}

}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
