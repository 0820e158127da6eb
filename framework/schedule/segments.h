#pragma once

#include <cstdint>
#include <span>

#include "framework/ir/node.h"

namespace graft::scheduler {

/// Recomputed values that follow from each other come back together, as a *segment*. So segments must stay
/// small, or backprop would begin by computing everything again. The values between them, such as each
/// layer's input, are thereby kept.
class Segments {
 public:
  /// `scale` is the limit on a segment, as a multiple of the best size in a plain chain of so many bytes.
  Segments(const ir::Nodes& nodes, int64_t waiting_bytes, double scale);

  /// Makes one segment of the values and of their neighbours' segments. Only the first value counts towards
  /// its size, as the others die at once. Gives false, and adds nothing, if that would be too large.
  bool add(std::span<const ir::NodeId> values, std::span<const ir::NodeId> neighbours);

  int64_t largest_bytes() const { return largest_bytes_; }

 private:
  struct Member {
    /// A value of its segment that is nearer to the segment's head, or itself. None if it is in no segment.
    ir::NodeId towards_head = ir::NodeId::none;
    int64_t segment_bytes = 0;  ///< Of a head.
  };

  ir::NodeId head_of(ir::NodeId node);
  double limit_for(ir::NodeId value) const;

  const ir::Nodes& nodes_;
  int64_t waiting_bytes_;
  double scale_;
  ir::PerNode<Member> members_;
  int64_t largest_bytes_ = 0;
};

}  // namespace graft::scheduler
