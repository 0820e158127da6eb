#pragma once

#include "models/layers/sequence_memory.h"

// What every layer of multi-head attention does around the operator `attention`.

namespace graft {

/// From [n, length, heads * width] to [n, heads, length, width].
Tensor split_heads(const Tensor& x, int64_t heads);
/// And back.
Tensor join_heads(const Tensor& x);

/// Writes a piece's keys or values [n, heads, length, width] into a cache at the memory's position, and gives
/// the cache. That is named after the piece, whose name must be unique.
Tensor cached(SequenceMemory& memory, const Tensor& piece);

}  // namespace graft
