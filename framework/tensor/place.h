#pragma once

#include "framework/tensor/expr.h"

namespace graft {

namespace detail {
struct Ref;
struct LeftSide;
}  // namespace detail

/// An expression, and the line that assigns it.
struct RightSide {
  template <std::convertible_to<Expr> Operand>
  RightSide(const Operand& operand, Where line = Where::current()) : expr(operand), where(line) {}

  Expr expr;
  Where where;
};

/// The left side of an assignment. Assigning computes nothing: it adds a statement to the code that is being
/// written, in `Graph::code` or in an operator, and gives back the left side as an operand for later
/// statements.
///
/// The right side is read before the left is reset or written. Where the left side has fewer axes than the
/// statement, the accumulator reduces over the others; set, power and relu-gate refuse to.
class Target {
 public:
  Target(const Target&) = default;
  // For variables only, or it would outbid the statement in `x.by("T") = place`.
  Target& operator=(const Target&) & = delete;
  ~Target() = default;

  Place operator=(const RightSide& right) const;
  Place operator+=(const RightSide& right) const;
  Place operator-=(const RightSide& right) const;
  Place operator*=(const RightSide& right) const;
  Place operator/=(const RightSide& right) const;
  /// left = pow(left, right)
  Place raise_to(const RightSide& right) const;
  /// left = relu_gate(left, right)
  Place gate(const RightSide& right) const;
  Place max_with(const RightSide& right) const;
  Place min_with(const RightSide& right) const;

  /// The statement first resets the left side to its accumulator's neutral value: the whole tensor, or the
  /// slice that leading indices without iterators pick.
  Target reset() const;

  /// The statement's logic: "." (pointwise, the default), "@" (compose), "T" (transpose) or an einsum spec,
  /// whose operands are the right side's in order of appearance.
  Target by(const std::string& logic) const;

 private:
  friend detail::Internals;
  friend Place;
  explicit Target(std::shared_ptr<const detail::LeftSide> left) : left_(std::move(left)) {}
  std::shared_ptr<const detail::LeftSide> left_;
};

/// A tensor's value or gradient, or part of it, on either side of an assignment.
class Place : public Target {
 public:
  Place(const Place&) = default;
  ~Place() = default;

  Place operator=(const RightSide& right) const { return Target::operator=(right); }
  Place operator=(const Place& right) const;

  /// Indexes the leading axes, in stored order. Any others are left to the statement's logic.
  Place at(const Indices& indices) const;
  template <std::convertible_to<Index>... Each>
  Place operator()(const Each&... indices) const {
    return at({Index(indices)...});
  }

  /// The same elements under another shape, or under sizes that all go to the output row.
  Place reshaped(const Shape& shape) const;
  Place viewed(const Sizes& sizes) const;

  /// The axes that are not indexed yet.
  Shape shape() const;
  Tensor tensor() const;

 private:
  friend detail::Internals;
  using Target::Target;
};

/// Declares state on a left side: `Place momentum = state("momentum") += w.grad();`. It starts at zero, takes
/// its shape from the statement, has no gradient, and is named after the right side's first parameter, or
/// else its first tensor: "w.momentum".
Target state(const std::string& name);

class Merged {
 public:
  Merged(const Merged&) = default;
  Merged& operator=(const Merged&) = delete;
  ~Merged() = default;

 private:
  friend detail::Internals;
  explicit Merged(const Expr& expr) : expr_(expr) {}
  Expr expr_;
};

/// The place as all replicas hold it when the statement starts. It adds a replica axis, which the accumulator
/// reduces with the same result on every replica: `w.grad().reset() += merge(w.grad())` is an all-reduce.
Merged merge(const Place& place);
/// One replica's copy alone.
Merged merge(const Place& place, int replica);

}  // namespace graft
