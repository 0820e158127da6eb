#pragma once

#include "framework/tensor/graph.h"
#include "ops/mode.h"

namespace graft {

// Each call has a counter-based stream of its own, and draws anew in each step. The numbers depend on the
// graph's seed, and not on the backend or the number of threads.

/// In `Mode::train`, zeroes each element with probability `rate` and scales the others by 1 / (1 - rate).
/// Backprop draws the same mask again, so none is stored. In `Mode::eval`, or at rate 0, it is t itself.
Tensor dropout(const Tensor& t, double rate, Mode mode, Where where = Where::current());

struct UniformOptions {
  double low = 0;
  double high = 1;
};

struct NormalOptions {
  double mean = 0;
  double deviation = 1;
};

/// From `low` up to, but never, `high`.
Tensor sample_uniform(const Graph& graph, const Shape& shape, const UniformOptions& options = {},
                      Where where = Where::current());
Tensor sample_normal(const Graph& graph, const Shape& shape, const NormalOptions& options = {},
                     Where where = Where::current());

/// An integer drawn from the softmax of the last axis, which the result lacks. A run throws if a row holds
/// NaN or +inf, or only -inf.
Tensor sample_categorical(const Tensor& logits, Where where = Where::current());

}  // namespace graft
