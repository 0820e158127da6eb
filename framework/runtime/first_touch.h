#pragma once

#include <cstddef>
#include <functional>
#include <span>

// The system clears each new page of memory, which takes several times as long as copying weights into it. So
// threads share the first writes.

namespace graft::runtime {

/// A part of one of several regions of memory. It starts at a multiple of any element's size.
struct MemoryPiece {
  size_t region = 0;
  size_t offset = 0;
  std::span<std::byte> bytes;
};

/// Cuts the regions into pieces, and has the threads call `fill` on them. It must not throw.
void fill_in_pieces(std::span<const std::span<std::byte>> regions, int threads,
                    const std::function<void(const MemoryPiece&)>& fill);

/// Has the threads fetch the pages of memory that one thread is about to fill. No byte changes.
void fetch_pages(std::span<const std::span<std::byte>> regions, int threads);

}  // namespace graft::runtime
