// Highway includes this once for each instruction set, so it has a toggle instead of an include guard.
#if defined(GRAFT_VECTOR_TILE_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_VECTOR_TILE_FUNCTIONS_INL_H
#undef GRAFT_VECTOR_TILE_FUNCTIONS_INL_H
#else
#define GRAFT_VECTOR_TILE_FUNCTIONS_INL_H
#endif

#include <array>
#include <bit>
#include <cstdint>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "framework/ir/integers.h"
#include "framework/ir/op.h"

HWY_BEFORE_NAMESPACE();
/// The functions that tiles compute and machine code does not. Unlike Highway's own, they hold for every
/// input, NaN and infinity too.
namespace graft::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// AVX-512's. Wider vectors are used only in part, so that a vector fits an array of fixed size.
inline constexpr size_t max_vector_lanes = 16;
using Floats = hn::CappedTag<float, max_vector_lanes>;
using V = hn::Vec<Floats>;
using Mask = hn::Mask<Floats>;
using Lanes = std::array<float, max_vector_lanes>;
/// Highway's functions take the vector's type as a tag, which it calls d.
constexpr Floats d;

HWY_INLINE V splat(float value) { return hn::Set(d, value); }

HWY_INLINE Lanes lanes_of(V a) {
  Lanes values{};
  hn::StoreU(a, d, values.data());
  return values;
}

/// Any operation, by its definition in the table. It is slow.
HWY_NOINLINE inline V lane_by_lane(ir::Op op, V a, V b, V c) {
  const ir::OpInfo::Function definition = ir::op_info(op).apply;
  const Lanes first = lanes_of(a);
  const Lanes second = lanes_of(b);
  const Lanes third = lanes_of(c);
  Lanes results{};
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    results.at(i) = static_cast<float>(definition(first.at(i), second.at(i), third.at(i)));
  }
  return hn::LoadU(d, results.data());
}

/// The same for vectors that hold the bits of integers.
HWY_NOINLINE inline V integers_lane_by_lane(ir::Op op, V a, V b, V c) {
  // Stands for a result that is no i32. It is so far from any such result that the overflow check notices.
  constexpr int32_t no_integer = 1 << 30;
  using Integers = std::array<int32_t, max_vector_lanes>;
  const ir::OpInfo::Function definition = ir::op_info(op).apply;
  const auto first = std::bit_cast<Integers>(lanes_of(a));
  const auto second = std::bit_cast<Integers>(lanes_of(b));
  const auto third = std::bit_cast<Integers>(lanes_of(c));
  Lanes results{};
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    const double exact = definition(first.at(i), second.at(i), third.at(i));
    results.at(i) = std::bit_cast<float>(ir::fits_integer(exact) ? ir::to_integer(exact) : no_integer);
  }
  return hn::LoadU(d, results.data());
}

/// A formula's result where it holds, and the operation's definition elsewhere. No lane's bits may depend on
/// its neighbours: past a row's end, those are whatever the memory held.
HWY_INLINE V where_covered(Mask is_covered, V result, ir::Op op, V a, V b) {
  if (hn::AllTrue(d, is_covered)) return result;
  return hn::IfThenElse(is_covered, result, lane_by_lane(op, a, b, b));
}

/// Mends a logarithm where its argument is not positive and finite.
HWY_INLINE V with_log_limits(V argument, V result) {
  result = hn::IfThenElse(hn::Eq(argument, hn::Inf(d)), argument, result);
  result = hn::IfThenElse(hn::Gt(argument, hn::Zero(d)), result, hn::NaN(d));
  return hn::IfThenElse(hn::Eq(argument, hn::Zero(d)), hn::Neg(hn::Inf(d)), result);
}

/// e^(b ln a), in f64: the exponential multiplies the logarithm's rounding by up to 88.
HWY_INLINE V power_of_positive(V a, V b) {
  const hn::CappedTag<double, max_vector_lanes / 2> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  const auto limit = hn::Set(wide, 200.0);  // Past it, the result is 0 or infinite in f32.
  Lanes results = lanes_of(a);
  const Lanes exponents = lanes_of(b);
  for (size_t i = 0; i < hn::Lanes(d); i += hn::Lanes(wide)) {
    const auto base = hn::PromoteTo(wide, hn::LoadU(narrow, results.data() + i));
    const auto exponent = hn::PromoteTo(wide, hn::LoadU(narrow, exponents.data() + i));
    const auto growth = hn::Mul(exponent, hn::Log(wide, base));
    const auto result = hn::Exp(wide, hn::Clamp(growth, hn::Neg(limit), limit));
    hn::StoreU(hn::DemoteTo(narrow, result), narrow, results.data() + i);
  }
  return hn::LoadU(d, results.data());
}

HWY_INLINE V power(V a, V b) {
  const Mask is_ordinary_base = hn::And(hn::Gt(a, hn::Zero(d)), hn::IsFinite(a));
  const Mask is_ordinary = hn::And(is_ordinary_base, hn::IsFinite(b));
  return where_covered(is_ordinary, power_of_positive(a, b), ir::Op::pow, a, b);
}

HWY_INLINE Mask is_small_angle(V a) {
  constexpr float limit = 1000;  // Highway's reduction of the angle loses digits as the angle grows.
  return hn::Lt(hn::Abs(a), splat(limit));
}

/// An operation that formulas-inl.h does not have. It need not be listed here either, but is faster if it is.
template <ir::Op op>
HWY_INLINE V tile_function(V a, V b, V c) {
  using ir::Op;
  // clang-format off
  switch (op) {
    case Op::log1p: return with_log_limits(hn::Add(a, splat(1)), hn::Log1p(d, a));
    case Op::sin: return where_covered(is_small_angle(a), hn::Sin(d, a), op, a, a);
    case Op::cos: return where_covered(is_small_angle(a), hn::Cos(d, a), op, a, a);
    case Op::pow: return power(a, b);
    default: return lane_by_lane(op, a, b, c);
  }
  // clang-format on
}

}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
