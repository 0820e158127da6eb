#pragma once

#include "framework/runtime/backend.h"

namespace graft::runtime {

/// Sets `count` elements, from `address` on, to the accumulator's neutral value.
void fill_neutral(const Memory& memory, ElementType type, ir::Accumulator accumulator, int64_t address,
                  int64_t count);

/// Each thread's own copy of a node that all rows of a section accumulate into.
/// The copies are joined in the order of the threads, so a run's bits depend only on their number.
struct Partial {
  ir::NodeId node = ir::NodeId::none;
  int64_t elements = 0;
  ir::Accumulator accumulator = ir::Accumulator::add;
  /// Whether what the node held before is dropped.
  bool reset = false;
  /// A long f32 sum loses mass, so it moves on to an f64 total after this many slices. 0 is never.
  int64_t slices_per_total = 0;
  /// In each thread's workspace, where the copy lies, and after it the totals.
  int64_t offset = 0;

  int64_t bytes() const;

  /// Each thread calls these around its slices.
  void begin(std::byte* workspace) const;
  void after_slice(std::byte* workspace, int64_t slice) const;
  void end(std::byte* workspace) const;

  /// When all threads are done, for a range of elements that starts on a cache line.
  void reset_target(void* target, Slice range) const;
  void join(const Backend& backend, std::byte* workspace, void* target, Slice range) const;

 private:
  int64_t copy_bytes() const;
  float* copy(std::byte* workspace) const;
  double* total(std::byte* workspace) const;
  void move_to_total(std::byte* workspace) const;
};

}  // namespace graft::runtime
