#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "framework/ir/op.h"

/// The scalar operations on 64-bit integers, which the doubles of the table in op.cpp would round. They are
/// inline, so that a loop over one operation compiles to its few instructions.
namespace graft::ir::i64 {

/// Not a std::optional, which GCC passes through memory, at ten times the cost of the arithmetic.
struct Result {
  constexpr Result(int64_t number, bool is_right = true) : value(number), exists(is_right) {}

  bool fits(bool is_i64) const { return exists && (is_i64 || std::in_range<int32_t>(value)); }

  int64_t value;
  bool exists;
};

/// Of an overflow, a fraction, or a division by 0.
inline constexpr Result no_result(0, false);

inline Result add(int64_t a, int64_t b) {
  int64_t sum = 0;
  const bool overflows = __builtin_add_overflow(a, b, &sum);
  return {sum, !overflows};
}

inline Result subtract(int64_t a, int64_t b) {
  int64_t difference = 0;
  const bool overflows = __builtin_sub_overflow(a, b, &difference);
  return {difference, !overflows};
}

inline Result multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  const bool overflows = __builtin_mul_overflow(a, b, &product);
  return {product, !overflows};
}

/// Rounds towards 0. The processor would trap on 0, and on the lowest integer over -1.
inline Result truncated_quotient(int64_t a, int64_t b) {
  if (b == 0) return no_result;
  return b == -1 ? subtract(0, a) : Result(a / b);
}

inline Result floored_quotient(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return truncated_quotient(a, b);
  const bool was_rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return a / b - (was_rounded_up ? 1 : 0);
}

inline Result floored_remainder(int64_t a, int64_t b) {
  if (b == 0) return no_result;
  const int64_t rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

inline Result power(int64_t base, int64_t exponent) {
  if (base == 1 || base == -1) return exponent % 2 == 0 ? 1 : base;
  if (exponent < 0) return no_result;
  if (base == 0) return exponent == 0 ? 1 : 0;
  // Any other base overflows within 64 steps.
  Result result = 1;
  for (; exponent > 0 && result.exists; --exponent) result = multiply(result.value, base);
  return result;
}

/// Of a condition, only the sign counts. An operation that has no form on integers has no result.
[[gnu::always_inline]] inline Result apply(Op op, int64_t a, int64_t b, int64_t c) {
  // clang-format off
  switch (op) {
    case Op::identity: case Op::floor: case Op::round: case Op::first: return a;
    case Op::second: return b;
    case Op::neg: return subtract(0, a);
    case Op::abs: return a < 0 ? subtract(0, a) : Result(a);
    case Op::sign: return std::clamp<int64_t>(a, -1, 1);
    case Op::relu: return std::max<int64_t>(a, 0);
    case Op::add: return add(a, b);
    case Op::sub: return subtract(a, b);
    case Op::mul: case Op::nonzero_mul: return multiply(a, b);
    case Op::floor_divide: return floored_quotient(a, b);
    case Op::remainder: return floored_remainder(a, b);
    case Op::pow: return power(a, b);
    case Op::max: return std::max(a, b);
    case Op::min: return std::min(a, b);
    case Op::relu_gate: return a > 0 ? b : 0;
    case Op::nonzero_gate: return a != 0 ? b : 0;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::greater: return a > b;
    case Op::greater_equal: return a >= b;
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    case Op::select: return a != 0 ? b : c;
    default: return no_result;
  }
  // clang-format on
}

/// `held op= value`, where `op` is an accumulator's. It truncates the fractions of a quotient and a power.
[[gnu::always_inline]] inline Result accumulate(Op op, int64_t held, int64_t value) {
  if (op == Op::div) return truncated_quotient(held, value);
  if (op == Op::pow && value < 0 && (held < -1 || held > 1)) return 0;
  return apply(op, held, value, 0);
}

}  // namespace graft::ir::i64
