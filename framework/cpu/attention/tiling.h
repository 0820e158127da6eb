#pragma once

#include <cstdint>

#include "framework/base/rounding.h"
#include "framework/ir/attention.h"

/// The sizes into which an attention is cut. A strip's squares lie key by key, with its queries along the
/// lanes of vectors. So a sum over keys adds whole vectors, and keys and values are never copied. With few
/// queries it is the other way round: squares lie query by query, and all visible keys make one chunk.
namespace graft::cpu::attention {

/// Vector code takes this many keys in one call, and hidden keys are skipped by this many.
inline constexpr int64_t tile_keys = 32;
/// Products take this many at a time: whole tiles of a matmul, whose squares stay near the L1 cache.
inline constexpr int64_t chunk_keys = 3 * tile_keys;
/// The last chunk takes along what is less than a tile.
inline constexpr int64_t longest_chunk = chunk_keys + tile_keys - 1;

/// A wide strip reads the keys less often, and a narrow one can skip more of them.
inline constexpr int64_t narrow_strip = 32;
inline constexpr int64_t wide_strip = 64;

/// The queries of each strip but the last.
inline int64_t strip_queries(const ir::Attention& form) {
  // With more keys, what a wide strip wastes along the diagonal is less than what it gains.
  constexpr int64_t most_causal_keys_for_narrow = 256;
  const bool is_short = form.is_causal && form.keys() <= most_causal_keys_for_narrow;
  return is_short ? narrow_strip : wide_strip;
}

/// Deals the strips of one point of the outer axes out to some *parts*, each of which is a task. Under a
/// causal mask the last strips have the most keys, so the parts take turns, forth and back, from the last
/// strip on.
///
///     8 strips in 2 parts      part 0: strips 7, 4, 3, 0      part 1: strips 6, 5, 2, 1
class Deal {
 public:
  Deal(const ir::Attention& form, int64_t parts)
      : parts_(parts),
        inner_points_(form.inner_points()),
        strip_queries_(strip_queries(form)),
        strips_in_head_(divide_up(form.queries(), strip_queries_)) {}

  int64_t strips() const { return inner_points_ * strips_in_head_; }

  /// Whether the part gets a strip in this round. The other functions say which.
  bool gives(int64_t part, int64_t round) const { return place(part, round) < strips(); }
  int64_t inner_point(int64_t part, int64_t round) const { return place(part, round) % inner_points_; }
  int64_t first_query(int64_t part, int64_t round) const {
    return (strips_in_head_ - 1 - place(part, round) / inner_points_) * strip_queries_;
  }

 private:
  int64_t place(int64_t part, int64_t round) const {
    const bool goes_back = round % 2 == 1;
    return round * parts_ + (goes_back ? parts_ - 1 - part : part);
  }

  int64_t parts_;
  int64_t inner_points_;
  int64_t strip_queries_;
  int64_t strips_in_head_;
};

}  // namespace graft::cpu::attention
