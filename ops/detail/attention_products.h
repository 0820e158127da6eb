#pragma once

#include "ops/detail/op_call.h"

namespace graft::detail {

/// The axes of queries, keys and values. Scores have keys in place of the width.
struct AttentionAxis {
  static constexpr int sample = 0;
  static constexpr int head = 1;
  static constexpr int position = 2;
  static constexpr int width = 3;
  static constexpr int key = 3;
};

/// Attention's two matmuls, for operands of [n, heads, positions, width].
///
/// A matmul multiplies even what has a weight or a gradient of 0, and 0 times NaN is NaN. With `shields`, NaN
/// and infinity reach only the queries that see them, and no gradient unless those queries' results have one.
class AttentionProducts {
 public:
  AttentionProducts(OpCall& call, const Tensor& q, const Tensor& k, const Tensor& v, bool shields);

  /// q k^T
  Tensor scores() const;
  /// weights v
  Tensor mix(const Tensor& weights) const;
  /// The same without shields, for values that are seldom trained, and of which most may be hidden.
  Tensor mix_cached(const Tensor& weights) const;

 private:
  Indices score() const { return {sample_, head_, query_, key_}; }
  Indices of_query(const Index& column) const { return {sample_, head_, query_, column}; }
  Indices of_key(const Index& column) const { return {sample_, key_head_, key_, column}; }

  OpSpec product_with_values(const Tensor& weights, const Tensor& values) const;
  Tensor multiply_values(const Tensor& weights, const Tensor& values) const;
  Tensor restore_nan(const Tensor& mixed, const Tensor& weights) const;

  const OpCall& call_;
  Tensor q_;
  Tensor k_;
  Tensor v_;
  bool shields_;
  Index sample_ = 0;
  Index key_head_ = 0;
  Index head_ = 0;
  Index query_ = 0;
  Index key_ = 0;
};

}  // namespace graft::detail
