#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "framework/cpu/attention/strip_code.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/runtime/stage.h"

namespace graft::cpu::attention {

/// Where one strip's views lie: in the stage's operands, or in its thread's scratch memory.
class StripMemory {
 public:
  /// Writes the table of nodes that the strip's loops read. `point` is that of its first query.
  StripMemory(const StripCode& code, const int64_t* point, const runtime::StageContext& context);

  runtime::StageContext context_of_loops() const;
  /// Makes the views that hold one chunk start at this key.
  void start_chunk(int64_t key);

  template <class Element>
  Element* scratch(int64_t offset) const {
    return reinterpret_cast<Element*>(outer_.scratch + offset);
  }
  float* start_of(size_t view) const { return static_cast<float*>(of_views_[view].data); }
  float* at_key(size_t view, int64_t key) const {
    return of_views_[view].at<float>(key * views_[view].key_stride);
  }
  Block block_of(size_t view) const { return views_[view].block(start_of(view), code_.queries, code_.keys); }
  /// A head's matrix, with a row for each query or key.
  Factor matrix(size_t view, int64_t first_key = 0) const;
  /// Where the view of an operand starts, for the strip at this point.
  std::byte* locate(size_t view, const int64_t* point) const;

 private:
  const StripCode& code_;
  const runtime::StageContext& outer_;
  const std::vector<View>& views_;
  runtime::Memory* table_;
  runtime::Memory* of_views_;
};

}  // namespace graft::cpu::attention
