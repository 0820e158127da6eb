// Highway includes this once for each instruction set, so it has a toggle instead of an include guard.
#if defined(GRAFT_VECTOR_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_VECTOR_FORMULAS_INL_H
#undef GRAFT_VECTOR_FORMULAS_INL_H
#else
#define GRAFT_VECTOR_FORMULAS_INL_H
#endif

#include <array>
#include <numbers>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
/// The exponential and its kin, in the steps that `m` provides: it computes vectors, or writes machine code.
/// So a value which backprop computes again has the same bits whichever of the two runs it.
namespace graft::cpu::HWY_NAMESPACE::formulas {

/// Taylor's series for (e^r - 1) / r.
inline constexpr std::array expm1_series{1.F, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720, 1.F / 5040};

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
  // ln(2) in two parts, the first with so few bits that n times it is exact.
  constexpr float ln2_high = 0.693359375F;
  constexpr float ln2_low = -2.12194440e-4F;
  const V x = m.at_most(m.at_least(a, -limit), limit);
  const V n = m.round(m.mul(x, m.number(std::numbers::log2e_v<float>)));
  const V r = m.mul_add(n, m.number(-ln2_low), m.mul_add(n, m.number(-ln2_high), x));
  return m.times_power_of_two(m.mul_add(polynomial(m, r, expm1_series), r, m.number(1)), n);
}

template <class Steps, class V>
HWY_INLINE V exponential_minus_one(Steps& m, V a) {
  const V near = m.mul(a, polynomial(m, a, expm1_series));
  const V far = m.add(exponential(m, a), m.number(-1));
  return m.if_below(m.magnitude(a), 0.35F, near, far);
}

template <class Steps, class V>
HWY_INLINE V logistic(Steps& m, V a) {
  return m.div(m.number(1), m.add(exponential(m, m.negative(a)), m.number(1)));
}

template <class Steps, class V>
HWY_INLINE V hyperbolic_tangent(Steps& m, V a) {
  constexpr float limit = 10;  // Past it, the result rounds to 1.
  const V grown = exponential_minus_one(m, m.mul(m.at_most(m.magnitude(a), limit), m.number(2)));
  return m.with_sign_of(a, m.div(grown, m.add(grown, m.number(2))));
}

template <class Steps, class V>
HWY_INLINE V error_function(Steps& m, V a) {
  // Taylor's series for erf(x) sqrt(pi) / 2x, in x^2.
  constexpr std::array series{1.F, -1.F / 3, 1.F / 10, -1.F / 42, 1.F / 216, -1.F / 1320, 1.F / 9360};
  const V square = m.mul(a, a);
  const V sum = polynomial(m, square, series);
  const V near = m.mul(m.mul(a, m.number(2 * std::numbers::inv_sqrtpi_v<float>)), sum);

  // Formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7: a polynomial in t = 1 / (1 + p |x|).
  constexpr float p = 0.3275911F;
  constexpr std::array in_t{0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F};
  const V t = m.div(m.number(1), m.mul_add(m.magnitude(a), m.number(p), m.number(1)));
  const V tail = m.negative(m.mul(t, polynomial(m, t, in_t)));
  const V far = m.with_sign_of(a, m.mul_add(tail, exponential(m, m.negative(square)), m.number(1)));
  return m.if_below(square, 0.4F, near, far);
}

}  // namespace graft::cpu::HWY_NAMESPACE::formulas
HWY_AFTER_NAMESPACE();

#endif
