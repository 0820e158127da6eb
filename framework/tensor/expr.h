#pragma once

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
  Expr(Number number) : Expr(constant(static_cast<double>(number), std::is_integral_v<Number>)) {}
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
  static Expr constant(double number, bool is_integral);
  std::shared_ptr<const detail::Term> term_;
};

/// The index as an integer.
Expr position(const Index& index);

/// A random number strictly between 0 and 1 for each element of `like`, which is not read. The expression
/// gives the same numbers wherever it is used in a step. They are keyed by the graph's seed, the path and how
/// often it was used before, the graph's random step, the counters of the loops around, and the element's
/// position in the global batch.
Expr random_uniform(const Place& like, const std::string& path);

Expr operator-(const Expr& a);
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);

/// Comparisons give 1 or 0.
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);
Expr is_finite(const Expr& a);

Expr identity(const Expr& a);
Expr abs(const Expr& a);
Expr sign(const Expr& a);
Expr floor(const Expr& a);
Expr relu(const Expr& a);
Expr sqrt(const Expr& a);
Expr exp(const Expr& a);
Expr expm1(const Expr& a);
Expr log(const Expr& a);
Expr log1p(const Expr& a);
Expr tanh(const Expr& a);
Expr sigmoid(const Expr& a);
Expr erf(const Expr& a);
Expr sin(const Expr& a);
Expr cos(const Expr& a);

Expr pow(const Expr& a, const Expr& b);
/// `max`, `min` and `relu` pass NaN on.
Expr max(const Expr& a, const Expr& b);
Expr min(const Expr& a, const Expr& b);
/// b where a > 0, else 0.
Expr relu_gate(const Expr& a, const Expr& b);
/// a * b where a is not 0, else 0, even if b is not finite.
Expr nonzero_mul(const Expr& a, const Expr& b);
/// One argument's value. The other still takes part in the iteration space.
Expr first(const Expr& a, const Expr& b);
Expr second(const Expr& a, const Expr& b);
/// `yes` where the condition is not 0, else `no`. The branch not taken leaves no trace.
Expr select(const Expr& condition, const Expr& yes, const Expr& no);

}  // namespace graft
