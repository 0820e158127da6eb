#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "framework/ir/code.h"

/// The form of the statements whose engine is attention. They make up a section, which runs a *strip* of a
/// few queries at a time. So a *square*, a temporary of queries x keys that only the section names, is never
/// whole in memory.
///
/// All of them have the same iterators: any batch axes, the query, the key, and the width of a product. One
/// that a statement does not use has an extent of 1. With q, k and w for the last three:
///
///     scores        s[q, k] =+ key[k, w] * query[q, w] * factor
///     pointwise     p[q, k] = exp(s[q, k] - peak[q])      or      total[q] =+ p[q, k]
///     row           scale[q] = 1 / total[q]
///     to_queries    y[q, w] =+ p[q, k] * value[k, w] * factor
///     to_keys       value.grad[k, w] =+ p[q, k] * y.grad[q, w] * factor
///
/// Of what the section writes, it reads only squares and *rows*, which hold one number for each query, and it
/// reads those only once they are complete. Products have the value that `matmul_value` gives. In
/// `to_queries` it may be `nonzero_mul(p, value)`, so that the values of hidden keys need not even be read.
namespace graft::ir {

/// Fewer queries cannot fill the lanes of a vector, so the keys do.
inline constexpr int64_t fewest_queries_along_lanes = 16;

struct AttentionIterators {
  explicit AttentionIterators(const Extents& space)
      : query(space.size() - 3), key(space.size() - 2), width(space.size() - 1) {}

  /// It is also the number of batch axes.
  size_t query;
  size_t key;
  size_t width;
};

enum class AttentionStep : uint8_t { scores, pointwise, row, to_queries, to_keys };

AttentionStep attention_step(const Assignment& statement);

/// Whether it is a product with `nonzero_mul`.
bool skips_zero_weights(const Assignment& statement);

/// Whether the access, in a statement with this space, tells the queries apart. Any does if there is only
/// one.
bool has_queries(const Access& access, const Extents& space);

/// Whether the access, in a statement with this space, has one element for each query of each batch.
bool is_attention_row(const Access& access, const Extents& space);

/// What a section of such statements has in common.
struct Attention {
  /// With a width of 1.
  Extents space;
  AttentionIterators iterators;
  /// The batch axes that every target has. Their values write different elements.
  std::vector<size_t> outer_axes;
  /// The other batch axes, such as the query heads that share a key head in backprop.
  std::vector<size_t> inner_axes;
  /// Whether some statement compares a query's position with a key's. This guess at the mask only decides on
  /// sizes and estimates.
  bool is_causal = false;
  /// Whether some statement `skips_zero_weights`, as a step on a key-value cache does.
  bool reads_only_visible_keys = false;

  int64_t queries() const { return space[iterators.query]; }
  int64_t keys() const { return space[iterators.key]; }
  bool has_few_queries() const { return queries() < fewest_queries_along_lanes; }
  int64_t outer_points() const;
  int64_t inner_points() const;

  /// Whether different queries or inner axes add to the same elements of the target.
  bool is_shared(const Access& target) const;
  /// Whether one strip, or else one point of the outer axes, has a whole matrix of the target to itself.
  bool has_one_owner(const Access& target) const;
};

/// Whether it is a section of such statements.
bool is_attention(const Statement& statement);

Attention attention_of(const Code& statements);

}  // namespace graft::ir
