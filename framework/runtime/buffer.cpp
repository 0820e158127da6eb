#include "framework/runtime/buffer.h"

#include <algorithm>
#include <cstdlib>

#include <sys/mman.h>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/runtime/resident_memory.h"
#include "framework/runtime/sanitizer.h"

namespace graft::runtime {
namespace {

constexpr int64_t huge_page = 2 << 20;
// A pool's buffers grow no further, which bounds what the last one wastes.
constexpr int64_t largest_pool_buffer = 32 * huge_page;

[[noreturn]] void refuse(int64_t bytes, std::string_view purpose) {
  throw Error(text("cannot allocate ", bytes_text(bytes), " for ", purpose));
}

// Zeroed memory, or null.
void* map_huge_pages(size_t bytes) {
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return start;
}

}  // namespace

// Large buffers ask for huge pages: faulting in small ones would take longer than a training step.
Buffer::Buffer(int64_t bytes, std::string_view purpose) {
  const bool is_large = bytes >= huge_page;
  const int64_t boundary = is_large ? huge_page : alignment;
  // One more unit leaves room to move the start up to a boundary.
  auto space = static_cast<size_t>(round_up(bytes, boundary)) + static_cast<size_t>(boundary);
  void* start = is_large ? map_huge_pages(space) : std::calloc(space, 1);
  if (start == nullptr) refuse(bytes, purpose);
  allocation_ = {start, Free{.mapped_bytes = is_large ? space : 0}};

  std::align(static_cast<size_t>(boundary), static_cast<size_t>(bytes), start, space);
  bytes_ = {static_cast<std::byte*>(start), static_cast<size_t>(bytes)};
  forbid(data() + bytes, static_cast<int64_t>(space) - bytes);
}

void Buffer::Free::operator()(void* memory) const {
  if (mapped_bytes == 0) return std::free(memory);
  allow(memory, static_cast<int64_t>(mapped_bytes));
  munmap(memory, mapped_bytes);
}

// Buffers grow with the total, so a small graph wastes little and a large one gets huge pages.
std::span<std::byte> Pool::take(int64_t bytes, std::string_view purpose) {
  constexpr int64_t beyond_any_machine = int64_t{1} << 60U;  // The sums below could overflow.
  if (bytes >= beyond_any_machine) refuse(bytes, purpose);
  if (buffers_.empty() || used_ + bytes > buffers_.back().size()) {
    const int64_t grown = std::min(2 * (total_ + bytes), largest_pool_buffer);
    buffers_.emplace_back(std::max(bytes, grown), purpose);
    used_ = 0;
  }
  const Buffer& last = buffers_.back();
  std::byte* const start = last.data() + used_;
  // The extra line keeps tensors of equal size from competing for the same cache sets.
  const int64_t used_before = used_;
  used_ += round_up(bytes, alignment) + alignment;
  const int64_t page = last.size() >= huge_page ? huge_page : alignment;
  full_bytes_ += round_up(used_, page) - round_up(used_before, page);
  total_ += bytes;
  const std::byte* const gap = start + bytes;
  const std::byte* const gap_end = last.data() + std::min(used_, last.size());
  forbid(gap, gap_end - gap);
  return {start, static_cast<size_t>(bytes)};
}

int64_t Pool::resident_bytes() const {
  int64_t bytes = 0;
  for (const Buffer& each : buffers_)
    bytes += resident_memory({each.data(), static_cast<size_t>(each.size())});
  return bytes;
}

void Buffer::poison() const { std::ranges::fill(bytes_, std::byte{0xff}); }

}  // namespace graft::runtime
