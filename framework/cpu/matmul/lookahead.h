#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu {

/// Brings the blocks that are needed next into the L2 cache, a few lines at a time, while a kernel computes.
/// The processor's own prefetcher stops at each page, and rests while a kernel works on what is in cache.
class Lookahead {
 public:
  /// A kernel calls `fetch` once in this many steps along the depth.
  static constexpr int64_t steps_per_fetch = 8;

  /// At most one block of each of the three matrices. The last one comes first.
  void add(const Factor& block, int64_t rows, int64_t columns) {
    if (rows == 0 || columns == 0) return;
    const int64_t bytes = block.element_bytes();
    if (block.is_transposed())
      return add_runs(block.data, columns, rows * bytes, block.column_stride * bytes);
    add_runs(block.data, rows, columns * bytes, block.row_stride * bytes);
  }

  /// One of some equal shares of the block, counted from 0.
  void add_share(const Factor& block, int64_t rows, int64_t columns, int64_t share, int64_t shares) {
    if (rows == 0 || columns == 0) return;
    const bool is_transposed = block.is_transposed();
    const Factor runs = is_transposed ? block.transposed() : block;
    const int64_t count = is_transposed ? columns : rows;
    const int64_t first = count * share / shares;
    const int64_t end = count * (share + 1) / shares;
    add(runs.from(first, 0), end - first, is_transposed ? rows : columns);
  }

  /// Sets the pace, so that all has come after this many steps.
  void spread_over(int64_t steps) {
    if (lines_ > 0) lines_per_fetch_ = divide_up(lines_, divide_up(steps, steps_per_fetch));
  }

  [[gnu::always_inline]] void fetch() {
    constexpr int to_read = 0;
    constexpr int into_l2 = 2;
    for (int64_t i = 0; i < lines_per_fetch_; ++i) {
      if (line_ >= run_end_ && !start_run()) return;
      __builtin_prefetch(reinterpret_cast<const void*>(line_), to_read, into_l2);
      line_ += line_bytes;
    }
  }

 private:
  static constexpr int64_t line_bytes = runtime::alignment;

  /// The rows or the columns of a block, whichever have their elements side by side.
  struct Runs {
    intptr_t next;
    int64_t count;
    int64_t bytes;
    int64_t stride_bytes;
  };

  void add_runs(const void* first, int64_t count, int64_t bytes, int64_t stride_bytes) {
    // Runs that follow each other are quicker to ask for as one.
    if (count > 1 && stride_bytes == bytes) return add_runs(first, 1, count * bytes, stride_bytes);
    const auto address = reinterpret_cast<intptr_t>(first);
    blocks_[blocks_left_++] = {.next = address, .count = count, .bytes = bytes, .stride_bytes = stride_bytes};
    lines_ += count * divide_up(address % line_bytes + bytes, line_bytes);
  }

  [[gnu::always_inline]] bool start_run() {
    if (blocks_left_ == 0) {
      lines_per_fetch_ = 0;
      return false;
    }
    Runs& runs = blocks_[blocks_left_ - 1];
    line_ = runs.next & -line_bytes;
    run_end_ = runs.next + runs.bytes;
    runs.next += runs.stride_bytes;
    if (--runs.count == 0) --blocks_left_;
    return true;
  }

  int64_t lines_per_fetch_ = 0;
  intptr_t line_ = 0;
  intptr_t run_end_ = 0;
  size_t blocks_left_ = 0;
  std::array<Runs, 3> blocks_;
  int64_t lines_ = 0;  ///< Of all blocks together.
};

}  // namespace graft::cpu
