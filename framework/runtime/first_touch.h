#pragma once

#include <cstddef>
#include <span>

namespace graft::runtime {

/// Has the threads fetch the pages of memory that one thread is about to fill. The system clears each new
/// page, which takes several times as long as copying weights into it. No byte changes.
void fetch_pages(std::span<const std::span<std::byte>> regions, int threads);

}  // namespace graft::runtime
