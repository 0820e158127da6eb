#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

struct RopeOptions {
  double base = 10000;
  /// An integer scalar, such as a `Graph::symbol`: the first position, 0 if left out. Integers [n] give each
  /// sample of x [n, ..., positions, width] its own.
  Tensor offset;
  /// Pairs up neighbours. Otherwise element i goes with element i + width / 2.
  bool interleaved = false;
  /// Floats [width / 2]: the angle by which each pair turns from one position to the next, in place of those
  /// that `base` gives. They get no gradient.
  Tensor frequencies;
};

/// Rotary position embedding of x [..., positions, width]: pair i turns by position * base^(-2i / width).
Tensor rope(const Tensor& x, const RopeOptions& options = {}, Where where = Where::current());

}  // namespace graft
