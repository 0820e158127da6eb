#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "framework/base/rounding.h"

namespace graft::runtime {

/// Every buffer, and every node in an arena, starts on a cache line.
inline constexpr int64_t alignment = 64;

/// Aligned memory that starts out zero: a stored tensor's, or a routine's arena.
class Buffer {
 public:
  Buffer() = default;
  /// Throws an Error with the purpose and the size if the machine cannot give that much.
  Buffer(int64_t bytes, std::string_view purpose);

  std::byte* data() const { return bytes_.data(); }
  int64_t size() const { return static_cast<int64_t>(bytes_.size()); }

  /// Makes every f32 in it NaN, so that reading what was never written shows.
  void poison() const;

 private:
  struct Free {
    size_t mapped_bytes;  ///< 0 if it came from the heap.
    void operator()(void* memory) const;
  };
  std::unique_ptr<void, Free> allocation_;
  std::span<std::byte> bytes_;
};

/// Zeroed memory for many tensors that live equally long, cut from a few large buffers.
class Pool {
 public:
  std::span<std::byte> take(int64_t bytes, std::string_view purpose);

  /// What it takes of the machine's memory once all that was given out has been written, and what it takes
  /// now.
  int64_t full_bytes() const { return full_bytes_; }
  int64_t resident_bytes() const;

 private:
  std::vector<Buffer> buffers_;
  int64_t used_ = 0;  ///< Of the last buffer.
  int64_t total_ = 0;
  int64_t full_bytes_ = 0;
};

}  // namespace graft::runtime
