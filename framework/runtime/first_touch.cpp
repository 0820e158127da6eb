#include "framework/runtime/first_touch.h"

#include <algorithm>
#include <atomic>
#include <vector>

namespace graft::runtime {
namespace {

constexpr size_t smallest_page_bytes = 4096;
constexpr size_t fetched_piece_bytes = 1 << 20;
// Fewer take only some milliseconds on one thread.
constexpr size_t least_bytes_to_fetch = 16 << 20;

// One atomic write. A read before it would first map a page of zeros, and fault a second time.
void write_unchanged(std::byte& byte) {
  std::atomic_ref value(reinterpret_cast<unsigned char&>(byte));
  unsigned char zero = 0;
  value.compare_exchange_strong(zero, 0, std::memory_order_relaxed);
}

}  // namespace

void fetch_pages(std::span<const std::span<std::byte>> regions, int threads) {
  std::vector<std::span<std::byte>> pieces;
  size_t bytes = 0;
  for (const std::span<std::byte> region : regions) {
    bytes += region.size();
    for (size_t first = 0; first < region.size(); first += fetched_piece_bytes)
      pieces.push_back(region.subspan(first, std::min(fetched_piece_bytes, region.size() - first)));
  }
  if (threads == 1 || bytes < least_bytes_to_fetch) return;

  // Each thread has a long run of pieces, so that two seldom clear the same huge page.
#pragma omp parallel for schedule(static) num_threads(threads)
  for (const std::span<std::byte> piece : pieces) {
    for (size_t at = 0; at < piece.size(); at += smallest_page_bytes) write_unchanged(piece[at]);
  }
}

}  // namespace graft::runtime
