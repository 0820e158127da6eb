#pragma once

#include <cstdint>

#include "framework/base/rounding.h"
#include "framework/ir/attention.h"

/// The sizes into which an attention is cut. A strip's squares lie key by key, with its queries along the
/// lanes of vectors. So a sum over keys adds whole vectors, and keys and values are never copied.
namespace graft::cpu::attention {

/// Vector code takes this many keys in one call, and hidden keys are skipped by this many.
inline constexpr int64_t tile_keys = 32;
/// Products take this many at a time: whole tiles of a matmul, whose squares stay near the L1 cache.
inline constexpr int64_t chunk_keys = 3 * tile_keys;
/// The last chunk takes along what is less than a tile.
inline constexpr int64_t longest_chunk = chunk_keys + tile_keys - 1;

/// The queries of each strip but the last. A wide strip reads the keys less often, and a narrow one can skip
/// more of them.
inline int64_t strip_queries(const ir::Attention& form) {
  constexpr int64_t narrow = 32;
  constexpr int64_t wide = 64;
  // With more keys, what a wide strip wastes along the diagonal is less than what it gains.
  constexpr int64_t most_causal_keys_for_narrow = 256;
  const bool is_short = form.is_causal && form.keys() <= most_causal_keys_for_narrow;
  return is_short || form.has_segments ? narrow : wide;
}

/// The strips of one point of the outer axes. They are dealt out to some *parts*, each of which is a task.
inline int64_t strips_to_deal(const ir::Attention& form) {
  return form.inner_points() * divide_up(form.queries(), strip_queries(form));
}

}  // namespace graft::cpu::attention
