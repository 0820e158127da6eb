#pragma once

#include "ops/detail/axes.h"

namespace graft::detail {

/// Takes each group's mean from an operator's first operand.
///
/// One f32 cannot hold the mean closely enough: far from 0, its rounding error is as large as the deviations
/// themselves. So there is a rough mean, and a correction, which is the mean of what the rough one leaves.
class Centring {
 public:
  Centring(const Slots& s, const Grouping& by) : s_(s), by_(by) {}

  /// Writes the statements that find the mean, in two passes, and gives the sum of the squared deviations.
  Place measure() const;

  // These only read what `measure` left, in backprop too.
  Expr mean() const { return per_group("rough_mean") + correction(); }
  Expr deviation() const { return rough_deviation() - correction(); }

 private:
  Place per_group(const std::string& name) const { return s_.temp(name, by_.shape).at(by_.group); }
  Place correction() const { return per_group("correction"); }
  Expr rough_deviation() const { return s_.v1.at(by_.element) - per_group("rough_mean"); }

  const Slots& s_;
  const Grouping& by_;
};

}  // namespace graft::detail
