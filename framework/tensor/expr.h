#pragma once

#include "framework/base/exact_number.h"
#include "framework/ir/op.h"
#include "framework/tensor/tensor.h"

namespace graft {

namespace detail {
struct Term;
struct IndexTerms;
}  // namespace detail

/// A position on an axis: a sum of sizes and of multiples of iterators and lookups.
/// An iteration whose index falls outside its axis is skipped, unless the index has a lookup: that is an
/// error.
class Index {
 public:
  // A fixed position is written as a number.
  Index(const Size& position);
  template <std::integral Number>
  Index(Number position) : Index(Size(position)) {}

 private:
  friend detail::Internals;
  explicit Index(std::shared_ptr<const detail::IndexTerms> terms) : terms_(std::move(terms)) {}
  CopiedOnMove<std::shared_ptr<const detail::IndexTerms>> terms_;
};

using Indices = std::vector<Index>;

/// A new iterator from 0 to extent - 1. A statement runs over the product of the iterators that it names.
Index iterate(const Size& extent);
Indices iterate(const Sizes& extents);

/// The integer that one element holds: a run-time symbol, a loop's counter, or `ids.value()(i)` for a gather.
Index lookup(const Place& element);
Index lookup(const Tensor& symbol);

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index scaled(const Index& index, const Size& scale);
/// Templates, so that a size times a number stays a size.
Index operator*(const Size& scale, const std::same_as<Index> auto& index) { return scaled(index, scale); }
Index operator*(const std::same_as<Index> auto& index, const Size& scale) { return scaled(index, scale); }

/// `merge(...)`: an operand that can only be read.
class Merged;

/// The right side of an assignment: a scalar expression, computed at each point of an iteration space.
/// Arithmetic on integers is exact and gives integers, but for `/`. With a float, it is done in f32.
class Expr {
 public:
  // All of these are operands.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Expr(Number number) : Expr(constant(static_cast<ExactNumber>(number), std::is_integral_v<Number>)) {}
  Expr(const Size& size);
  Expr(const Place& place);
  Expr(const Merged& merged);
  /// The tensor's value. Its forward code comes along, and no gradient flows back through the assignment.
  Expr(const Tensor& tensor);

  // Only a variable can be assigned to, so `a + b = c` does not compile.
  Expr(const Expr&) = default;
  Expr& operator=(const Expr&) & = default;
  ~Expr() = default;

  ElementType type() const;

 private:
  friend detail::Internals;
  explicit Expr(std::shared_ptr<const detail::Term> term) : term_(std::move(term)) {}
  static Expr constant(ExactNumber number, bool is_integral);
  std::shared_ptr<const detail::Term> term_;
};

/// The index as an integer.
Expr position(const Index& index);

/// A random number strictly between 0 and 1 for each element of `like`, which is not read. The expression
/// gives the same numbers wherever it is used in a step. They are keyed by the graph's seed, the path and how
/// often it was used before, the graph's random step, the counters of the loops around, and the element's
/// position in the global batch.
Expr random_uniform(const Place& like, const std::string& path);

namespace detail {
Expr operation(ir::Op op, const Expr& a);
Expr operation(ir::Op op, const Expr& a, const Expr& b);
Expr operation(ir::Op op, const Expr& a, const Expr& b, const Expr& c);
}  // namespace detail

inline Expr operator-(const Expr& a) { return detail::operation(ir::Op::neg, a); }
inline Expr operator+(const Expr& a, const Expr& b) { return detail::operation(ir::Op::add, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return detail::operation(ir::Op::sub, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return detail::operation(ir::Op::mul, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return detail::operation(ir::Op::div, a, b); }

/// Comparisons give 1 or 0.
inline Expr operator<(const Expr& a, const Expr& b) { return detail::operation(ir::Op::less, a, b); }
inline Expr operator<=(const Expr& a, const Expr& b) { return detail::operation(ir::Op::less_equal, a, b); }
inline Expr operator>(const Expr& a, const Expr& b) { return detail::operation(ir::Op::greater, a, b); }
inline Expr operator>=(const Expr& a, const Expr& b) {
  return detail::operation(ir::Op::greater_equal, a, b);
}
inline Expr operator==(const Expr& a, const Expr& b) { return detail::operation(ir::Op::equal, a, b); }
inline Expr operator!=(const Expr& a, const Expr& b) { return detail::operation(ir::Op::not_equal, a, b); }
Expr is_finite(const Expr& a);

/// These give 1 or 0 too. All that is not 0 counts as true, NaN too.
inline Expr logical_not(const Expr& a) { return a == 0; }
inline Expr logical_and(const Expr& a, const Expr& b) {
  return detail::operation(ir::Op::min, a != 0, b != 0);
}
inline Expr logical_or(const Expr& a, const Expr& b) {
  return detail::operation(ir::Op::max, a != 0, b != 0);
}
inline Expr logical_xor(const Expr& a, const Expr& b) { return (a != 0) != (b != 0); }

inline Expr identity(const Expr& a) { return detail::operation(ir::Op::identity, a); }
inline Expr abs(const Expr& a) { return detail::operation(ir::Op::abs, a); }
inline Expr sign(const Expr& a) { return detail::operation(ir::Op::sign, a); }
inline Expr floor(const Expr& a) { return detail::operation(ir::Op::floor, a); }
/// A tie goes to the even integer.
inline Expr round(const Expr& a) { return detail::operation(ir::Op::round, a); }
inline Expr relu(const Expr& a) { return detail::operation(ir::Op::relu, a); }
inline Expr sqrt(const Expr& a) { return detail::operation(ir::Op::sqrt, a); }
inline Expr exp(const Expr& a) { return detail::operation(ir::Op::exp, a); }
inline Expr expm1(const Expr& a) { return detail::operation(ir::Op::expm1, a); }
inline Expr log(const Expr& a) { return detail::operation(ir::Op::log, a); }
inline Expr log1p(const Expr& a) { return detail::operation(ir::Op::log1p, a); }
inline Expr tanh(const Expr& a) { return detail::operation(ir::Op::tanh, a); }
inline Expr sigmoid(const Expr& a) { return detail::operation(ir::Op::sigmoid, a); }
inline Expr erf(const Expr& a) { return detail::operation(ir::Op::erf, a); }
inline Expr sin(const Expr& a) { return detail::operation(ir::Op::sin, a); }
inline Expr cos(const Expr& a) { return detail::operation(ir::Op::cos, a); }

/// a / b rounded down, and what that leaves, which has b's sign: Python's `//` and `%`. They are exact on
/// integers, where a divisor of 0 makes the run throw.
inline Expr floor_divide(const Expr& a, const Expr& b) {
  return detail::operation(ir::Op::floor_divide, a, b);
}
inline Expr remainder(const Expr& a, const Expr& b) { return detail::operation(ir::Op::remainder, a, b); }

inline Expr pow(const Expr& a, const Expr& b) { return detail::operation(ir::Op::pow, a, b); }
/// `max`, `min` and `relu` pass NaN on.
inline Expr max(const Expr& a, const Expr& b) { return detail::operation(ir::Op::max, a, b); }
inline Expr min(const Expr& a, const Expr& b) { return detail::operation(ir::Op::min, a, b); }
/// b where a > 0, else 0.
inline Expr relu_gate(const Expr& a, const Expr& b) { return detail::operation(ir::Op::relu_gate, a, b); }
/// a * b where a is not 0, else 0, even if b is not finite.
inline Expr nonzero_mul(const Expr& a, const Expr& b) { return detail::operation(ir::Op::nonzero_mul, a, b); }
/// One argument's value. The other still takes part in the iteration space.
inline Expr first(const Expr& a, const Expr& b) { return detail::operation(ir::Op::first, a, b); }
inline Expr second(const Expr& a, const Expr& b) { return detail::operation(ir::Op::second, a, b); }
/// `yes` where the condition is not 0, else `no`. The branch not taken leaves no trace.
inline Expr select(const Expr& condition, const Expr& yes, const Expr& no) {
  return detail::operation(ir::Op::select, condition, yes, no);
}

}  // namespace graft
