#include "framework/runtime/buffer.h"

#include <algorithm>
#include <cstdlib>

#include <sys/mman.h>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/runtime/sanitizer.h"

namespace graft::runtime {

namespace {

constexpr int64_t huge_page = 2 << 20;

[[noreturn]] void refuse(int64_t bytes, std::string_view purpose) {
  throw Error(text("cannot allocate ", bytes_text(bytes), " for ", purpose));
}

}  // namespace

// Large buffers ask for huge pages: faulting in small ones would take longer than a training step.
Buffer::Buffer(int64_t bytes, std::string_view purpose) {
  const bool is_large = bytes >= huge_page;
  const auto boundary = static_cast<size_t>(is_large ? huge_page : alignment);
  size_t space = static_cast<size_t>(round_up(bytes, static_cast<int64_t>(boundary))) + boundary;
  void* start = is_large ? mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : std::calloc(space, 1);
  if (start == nullptr || start == MAP_FAILED) refuse(bytes, purpose);
  allocation_ = {start, Free{is_large ? space : 0}};
#ifdef MADV_HUGEPAGE
  if (is_large) madvise(start, space, MADV_HUGEPAGE);
#endif
  std::align(boundary, static_cast<size_t>(bytes), start, space);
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
    buffers_.emplace_back(std::max(bytes, std::min(2 * (total_ + bytes), 32 * huge_page)), purpose);
    used_ = 0;
  }
  std::byte* const start = buffers_.back().data() + used_;
  // The extra line keeps tensors of equal size from competing for the same cache sets.
  used_ += round_up(bytes, alignment) + alignment;
  total_ += bytes;
  forbid(start + bytes, buffers_.back().data() + std::min(used_, buffers_.back().size()) - (start + bytes));
  return {start, static_cast<size_t>(bytes)};
}

void Buffer::poison() const { std::ranges::fill(bytes_, std::byte{0xff}); }

}  // namespace graft::runtime
