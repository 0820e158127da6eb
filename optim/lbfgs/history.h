#pragma once

#include <deque>

#include "optim/lbfgs/vectors.h"

namespace graft::quasi_newton {

/// How the gradient changed over the last few moves. That stands in for the inverse of the Hessian.
class History {
 public:
  explicit History(size_t capacity) : capacity_(capacity) {}

  /// Passes over a move along which the loss does not curve upwards: with it, a direction could lead uphill.
  void add(const Point& from, const Point& to);
  void clear() { moves_.clear(); }
  bool empty() const { return moves_.empty(); }

  /// The estimate of Newton's step. Without any moves, it is minus the gradient.
  Direction direction(const Floats& gradient) const;

 private:
  struct Move {
    Floats of_weights;
    Floats of_gradient;
    double curvature = 0;  ///< The dot product of the two.
  };

  size_t capacity_;
  std::deque<Move> moves_;  ///< The oldest first.
};

}  // namespace graft::quasi_newton
