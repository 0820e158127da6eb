#include "framework/runtime/first_touch.h"

#include <algorithm>
#include <atomic>
#include <vector>

namespace graft::runtime {
namespace {

constexpr size_t smallest_page_bytes = 4096;
constexpr size_t filled_piece_bytes = 1 << 20;
// Fewer take only some milliseconds on one thread.
constexpr size_t least_bytes_for_threads = 16 << 20;

// One atomic write. A read before it would first map a page of zeros, and fault a second time.
void write_unchanged(std::byte& byte) {
  std::atomic_ref value(reinterpret_cast<unsigned char&>(byte));
  unsigned char zero = 0;
  value.compare_exchange_strong(zero, 0, std::memory_order_relaxed);
}

}  // namespace

void fill_in_pieces(std::span<const std::span<std::byte>> regions, int threads,
                    const std::function<void(const MemoryPiece&)>& fill) {
  std::vector<MemoryPiece> pieces;
  size_t all_bytes = 0;
  for (size_t region = 0; region < regions.size(); ++region) {
    const std::span<std::byte> bytes = regions[region];
    all_bytes += bytes.size();
    for (size_t offset = 0; offset < bytes.size(); offset += filled_piece_bytes) {
      const size_t length = std::min(filled_piece_bytes, bytes.size() - offset);
      pieces.push_back({.region = region, .offset = offset, .bytes = bytes.subspan(offset, length)});
    }
  }
  if (threads == 1 || all_bytes < least_bytes_for_threads) {
    for (const MemoryPiece& piece : pieces) fill(piece);
    return;
  }

  // Each thread has a long run of pieces, so that two seldom clear the same huge page.
#pragma omp parallel for schedule(static) num_threads(threads)
  for (const MemoryPiece& piece : pieces) fill(piece);
}

void fetch_pages(std::span<const std::span<std::byte>> regions, int threads) {
  if (threads == 1) return;
  fill_in_pieces(regions, threads, [](const MemoryPiece& piece) {
    for (size_t at = 0; at < piece.bytes.size(); at += smallest_page_bytes) write_unchanged(piece.bytes[at]);
  });
}

}  // namespace graft::runtime
