// Highway includes this once for each instruction set, so it has a toggle instead of an include guard.
#if defined(GRAFT_VECTOR_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_VECTOR_FORMULAS_INL_H
#undef GRAFT_VECTOR_FORMULAS_INL_H
#else
#define GRAFT_VECTOR_FORMULAS_INL_H
#endif

#include <array>
#include <limits>
#include <numbers>

#include <hwy/highway.h>

#include "framework/cpu/vector/f32_format.h"
#include "framework/ir/op.h"

HWY_BEFORE_NAMESPACE();
/// The scalar operations, written once for both vector back ends. `m` provides the steps that they are made
/// of: `TileSteps` computes each on Highway's vectors, and `x64::MicroOpWriter` notes it down for machine
/// code. So a value that backprop computes again has the same bits whichever of the two runs it.
namespace graft::cpu::HWY_NAMESPACE::formulas {

/// Taylor's series for (e^r - 1) / r.
inline constexpr std::array expm1_series{1.F, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720, 1.F / 5040};

/// ln(2) in two parts, the first with so few bits that an exponent times it is exact.
inline constexpr float ln2_high = 0.693359375F;
inline constexpr float ln2_low = -2.12194440e-4F;

/// c[0] + c[1] x + c[2] x^2 + ...
template <class Steps, class V, size_t count>
HWY_INLINE V polynomial(Steps& m, V x, const std::array<float, count>& c) {
  V sum = m.number(c.back());
#pragma GCC unroll 8
  for (size_t i = 2; i <= count; ++i) sum = m.mul_add(sum, x, m.number(c[count - i]));
  return sum;
}

/// e^x = 2^n e^r, where n is whole and |r| <= ln(2) / 2.
template <class Steps, class V>
HWY_INLINE V exponential(Steps& m, V a) {
  constexpr float limit = 100;  // Past it, the result is 0 or infinite in f32.
  const V x = m.at_most(m.at_least(a, -limit), limit);
  const V n = m.round(m.mul(x, m.number(std::numbers::log2e_v<float>)));
  const V rough_r = m.mul_add(n, m.number(-ln2_high), x);
  const V r = m.mul_add(n, m.number(-ln2_low), rough_r);
  const V one = m.number(1);
  const V exp_r = m.mul_add(polynomial(m, r, expm1_series), r, one);
  return m.times_power_of_two(exp_r, n);
}

template <class Steps, class V>
HWY_INLINE V exponential_minus_one(Steps& m, V a) {
  constexpr float series_limit = 0.35F;  // About ln(2) / 2, up to which the series is as exact as f32.
  const V near = m.mul(a, polynomial(m, a, expm1_series));
  const V minus_one = m.number(-1);
  const V far = m.add(exponential(m, a), minus_one);
  const V magnitude = m.magnitude(a);
  return m.choose(m.less(magnitude, m.number(series_limit)), near, far);
}

/// ln(x) = n ln(2) + ln(1 + f), where n is whole and 1 + f is within a factor of sqrt(2) of 1.
template <class Steps, class V>
HWY_INLINE V logarithm(Steps& m, V a) {
  constexpr uint32_t bits_of_one = 0x3F800000;
  constexpr uint32_t bits_of_root_of_half = 0x3F3504F3;
  constexpr uint32_t fraction_mask = (1U << f32_fraction_bits) - 1;
  const V raised = m.add_bits(a, m.bits(bits_of_one - bits_of_root_of_half));
  const V fraction = m.bit_and(raised, m.bits(fraction_mask));
  const V near_one = m.add_bits(fraction, m.bits(bits_of_root_of_half));
  const V f = m.sub(near_one, m.number(1));

  // Moved down by half a word, the exponent's bits lie where those of 2^16 count in ones.
  constexpr float carrier = 0x1p16F;
  const V exponent = m.upper_half(m.bit_and(raised, m.bits(~fraction_mask)));
  const V carried = m.add_bits(exponent, m.number(carrier));
  const V n = m.sub(carried, m.number(carrier + f32_exponent_bias));

  // With s = f / (2 + f), ln(1 + f) = 2 s + 2 s^3 / 3 + 2 s^5 / 5 + ..., and 2 s = f - s f.
  constexpr std::array series{2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9};
  const V s = m.div(f, m.add(f, m.number(2)));
  const V square = m.mul(s, s);
  const V higher_terms = polynomial(m, square, series);
  const V of_fraction = m.mul_add(s, m.mul_add(square, higher_terms, m.negative(f)), f);
  const V nearly_all = m.mul_add(n, m.number(ln2_low), of_fraction);
  const V of_finite = m.mul_add(n, m.number(ln2_high), nearly_all);

  const V zero = m.number(0);
  const V infinity = m.number(std::numeric_limits<float>::infinity());
  const V nan = m.number(std::numeric_limits<float>::quiet_NaN());
  const V of_positive = m.choose(m.less(a, infinity), of_finite, a);
  const V of_others = m.choose(m.equal(a, zero), m.negative(infinity), nan);
  return m.choose(m.greater(a, zero), of_positive, of_others);
}

template <class Steps, class V>
HWY_INLINE V logistic(Steps& m, V a) {
  const V one = m.number(1);
  const V odds_against = exponential(m, m.negative(a));
  return m.div(one, m.add(odds_against, one));
}

/// tanh|x| = (e^2|x| - 1) / (e^2|x| + 1)
template <class Steps, class V>
HWY_INLINE V hyperbolic_tangent(Steps& m, V a) {
  constexpr float limit = 10;  // Past it, the result rounds to 1.
  const V two = m.number(2);
  const V magnitude = m.at_most(m.magnitude(a), limit);
  const V grown = exponential_minus_one(m, m.mul(magnitude, two));
  return m.with_sign_of(a, m.div(grown, m.add(grown, two)));
}

template <class Steps, class V>
HWY_INLINE V error_function(Steps& m, V a) {
  // Taylor's series for erf(x) sqrt(pi) / 2x, in x^2.
  constexpr std::array series{1.F, -1.F / 3, 1.F / 10, -1.F / 42, 1.F / 216, -1.F / 1320, 1.F / 9360};
  constexpr float series_limit = 0.4F;  // Up to this x^2, it is as exact as f32.
  const V square = m.mul(a, a);
  const V sum = polynomial(m, square, series);
  const V first_term = m.mul(a, m.number(2 * std::numbers::inv_sqrtpi_v<float>));
  const V near = m.mul(first_term, sum);

  // Formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7: a polynomial in t = 1 / (1 + p |x|).
  constexpr float p = 0.3275911F;
  constexpr std::array in_t{0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F};
  const V one = m.number(1);
  const V steepness = m.number(p);
  const V t = m.div(one, m.mul_add(m.magnitude(a), steepness, one));
  const V tail = m.negative(m.mul(t, polynomial(m, t, in_t)));
  const V bell = exponential(m, m.negative(square));
  const V far = m.with_sign_of(a, m.mul_add(tail, bell, one));
  return m.choose(m.less(square, m.number(series_limit)), near, far);
}

/// As `BFloat16::nearest` does it. Adding just under half of the last place, and 1 more to an odd number,
/// carries into the bits that are kept just if the number rounds up.
template <class Steps, class V>
HWY_INLINE V nearest_bf16(Steps& m, V a) {
  constexpr uint32_t kept_bits = ~0U << bf16_dropped_bits;
  constexpr uint32_t just_under_half = ~kept_bits / 2;
  constexpr uint32_t quiet_nan = 0x7FC00000;
  const V upper_half = m.upper_half(a);
  const V is_odd = m.bit_and(upper_half, m.bits(1));
  const V nearly_raised = m.add_bits(a, m.bits(just_under_half));
  const V raised = m.add_bits(nearly_raised, is_odd);
  const V rounded = m.bit_and(raised, m.bits(kept_bits));
  return m.choose(m.is_nan(a), m.bits(quiet_nan), rounded);
}

/// One operation on floats. It need not be listed: `m.other` gets the rest, and so only tiles compute those.
template <ir::Op op, class Steps, class V>
HWY_INLINE V apply(Steps& m, V a, V b, V c) {
  using ir::Op;
  const V zero = m.number(0);
  // clang-format off
  switch (op) {
    case Op::identity: return a;
    case Op::neg: return m.negative(a);
    case Op::abs: return m.magnitude(a);
    case Op::sign: return m.sign(a);
    case Op::floor: return m.floor(a);
    case Op::round: return m.round(a);
    case Op::to_bf16: return nearest_bf16(m, a);
    case Op::relu: return m.positive_part(a);
    case Op::sqrt: return m.sqrt(a);
    case Op::exp: return exponential(m, a);
    case Op::expm1: return exponential_minus_one(m, a);
    case Op::log: return logarithm(m, a);
    case Op::tanh: return hyperbolic_tangent(m, a);
    case Op::sigmoid: return logistic(m, a);
    case Op::erf: return error_function(m, a);
    case Op::first: return a;
    case Op::second: return b;
    case Op::add: return m.add(a, b);
    case Op::sub: return m.sub(a, b);
    case Op::mul: return m.mul(a, b);
    case Op::div: return m.div(a, b);
    case Op::max: return m.larger(a, b);
    case Op::min: return m.smaller(a, b);
    case Op::relu_gate: return m.zero_unless(m.greater(a, zero), b);
    case Op::nonzero_gate: return m.zero_unless(m.is_nonzero(a), b);
    case Op::nonzero_mul: return m.zero_unless(m.is_nonzero(a), m.mul(a, b));
    case Op::less: return m.zero_unless(m.less(a, b), m.number(1));
    case Op::less_equal: return m.zero_unless(m.less_equal(a, b), m.number(1));
    case Op::greater: return m.zero_unless(m.greater(a, b), m.number(1));
    case Op::greater_equal: return m.zero_unless(m.greater_equal(a, b), m.number(1));
    case Op::equal: return m.zero_unless(m.equal(a, b), m.number(1));
    case Op::not_equal: return m.zero_unless(m.not_equal(a, b), m.number(1));
    case Op::select: return m.choose(m.is_nonzero(a), b, c);
    case Op::mul_add: return m.mul_add(a, b, c);
    default: return m.template other<op>(a, b, c);
  }
  // clang-format on
}

}  // namespace graft::cpu::HWY_NAMESPACE::formulas
HWY_AFTER_NAMESPACE();

#endif
