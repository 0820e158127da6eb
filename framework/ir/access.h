#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "framework/ir/node.h"
#include "framework/ir/scales.h"

namespace graft::ir {

struct Subscript;
struct Lookup;

/// Which element of a node a statement means at each point of its space: `x[2 * i, j]`, the projection.
/// The subscripts carry their own extents and strides, so any reshaped or permuted view is an access too.
struct Access {
  NodeId node = NodeId::none;
  std::vector<Subscript> subscripts;

  bool operator==(const Access&) const;
};

/// offset + sum of scales[i] * iterator i + sum of lookups.
struct Index {
  int64_t offset = 0;
  Scales scales;  ///< Missing ones are zero.
  std::vector<Lookup> lookups;

  static Index iterator(size_t which);
  int64_t scale(size_t which) const { return which < scales.size() ? scales[which] : 0; }
  /// Adds `factor * other`.
  Index& add(const Index& other, int64_t factor = 1);

  bool operator==(const Index&) const;
};

/// A multiple of an integer read from a node: a run-time symbol, a loop counter, or a gather's index.
struct Lookup {
  int64_t scale = 1;
  Access source;
  bool reads_i64 = false;  ///< The source's type, for those who run an index without the nodes at hand.

  bool operator==(const Lookup&) const = default;
};

/// Outside [0, extent), an index with lookups is an error, and one without skips the iteration (padding).
struct Subscript {
  Index index;
  int64_t extent = 1;
  int64_t stride = 1;

  bool operator==(const Subscript&) const = default;
};

Extents row_major_strides(const Extents& dims);

/// The node seen as a row-major array of `dims`, one index an axis.
Access access(NodeId node, const Extents& dims, std::vector<Index> indices);

/// The node seen as a row-major array of `dims`, with iterator i on axis i.
Access whole(NodeId node, const Extents& dims);

/// The position in memory, in elements.
Index address(const Access& access);
/// How many elements further the access lies in memory when the iterator grows by 1, leaving out lookups.
int64_t stride_along(const Access& access, size_t iterator);

struct Interval {
  int64_t low;
  int64_t high;  ///< Inclusive.
};

/// The values that the index takes, leaving out its lookups.
Interval range(const Index& index, const Extents& space);

/// Whether the subscript skips some iterations.
bool is_padded(const Subscript& subscript, const Extents& space);
/// Whether a run must compare the subscript with its extent: it is padded, or has lookups.
bool is_checked(const Subscript& subscript, const Extents& space);

bool depends_on(const Index& index, size_t iterator);
bool depends_on(const Access& access, size_t iterator);
/// The product of the extents of the iterators that the access depends on.
int64_t points_used(const Access& access, const Extents& space);

/// Whether a subscript with lookups takes different values at different points of the space. `table[id[i]]`
/// does. `history[step, i]` looks up one number for the whole statement, and does not.
bool gathers(const Access& access);

/// Whether one iterator is in two subscripts, as on a diagonal.
bool repeats_an_iterator(const Access& access);

/// Whether points that differ in an iterator that the access uses always reach different elements. For i < 4,
/// j < 2, that holds for x[i] and x[2 * i + j], but not for x[i + j].
bool separates_its_iterators(const Access& access, const Extents& space);

/// Whether no two points reach the same element.
bool is_injective(const Access& access, const Extents& space);

}  // namespace graft::ir
