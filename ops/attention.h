#pragma once

#include "framework/tensor/tensor.h"
#include "ops/mode.h"

namespace graft {

/// A query sees the keys that all of the masks given allow.
struct AttentionOptions {
  /// Query i sees the keys up to position offset + i.
  bool causal = false;
  /// An integer scalar, such as a `Graph::symbol`: the position of the first query among the keys, 0 if left
  /// out. With it, a few new queries attend causally to a longer key-value cache. Integers [n] give each
  /// sample its own.
  Tensor offset;
  /// Above 0, a sliding window: a causal query sees only this many keys, the last of them its own.
  int64_t window = 0;
  /// Integers [n]: how many of each sample's keys are no padding. A run throws if one is out of range.
  Tensor key_lengths;
  /// 1 where a query sees a key, and 0 where not. In stored order, it broadcasts to [n, heads, queries,
  /// keys], aligned right. Any count above 0 is as good as 1. A run throws on other numbers: they belong in
  /// `bias`.
  Tensor mask;
  /// Added to the scaled scores, as PyTorch adds a mask of floats: -inf hides a key. It broadcasts like
  /// `mask`, and can have a gradient.
  Tensor bias;

  std::optional<double> scale;  ///< Of the scores: 1 / sqrt(width), if left out.
  double dropout = 0;           ///< The rate for the attention weights, in `Mode::train`.
  Mode mode = Mode::eval;

  /// A promise that what the masks hide is finite, which saves the passes that keep NaN there from spreading.
  bool hidden_is_finite = false;
};

/// softmax(scale * q k^T) v for q [n, heads, queries, width], k [n, key_heads, keys, width] and
/// v [n, key_heads, keys, value_width]. The result is [n, heads, queries, value_width], with q's rows.
/// Each key head serves heads / key_heads neighbouring query heads. A query that sees no key gives zeros.
/// What a query does not see has no effect on it, forwards or backwards, even if it is NaN or infinite.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {},
                 Where where = Where::current());

}  // namespace graft
