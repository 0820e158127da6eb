#include "framework/schedule/segments.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace graft::scheduler {

Segments::Segments(const ir::Nodes& nodes, int64_t waiting_bytes, double scale)
    : nodes_(nodes), waiting_bytes_(waiting_bytes), scale_(scale), members_(nodes.size()) {}

ir::NodeId Segments::head_of(ir::NodeId node) {
  while (members_[node].towards_head != node) {
    ir::NodeId& link = members_[node].towards_head;
    link = members_[link].towards_head;  // Halves the way for the next search.
    node = link;
  }
  return node;
}

// To cut W bytes into segments of S, with values of V bytes kept between them, takes W V / S + S at the peak.
// That is least for S = sqrt(W V).
double Segments::limit_for(ir::NodeId value) const {
  return scale_ * std::sqrt(static_cast<double>(waiting_bytes_) * static_cast<double>(nodes_[value].bytes()));
}

bool Segments::add(std::span<const ir::NodeId> values, std::span<const ir::NodeId> neighbours) {
  std::set<ir::NodeId> heads;
  for (const ir::NodeId neighbour : neighbours) {
    if (members_[neighbour].towards_head != ir::NodeId::none) heads.insert(head_of(neighbour));
  }
  const ir::NodeId new_head = values.front();
  int64_t bytes = nodes_[new_head].bytes();
  for (const ir::NodeId head : heads) bytes += members_[head].segment_bytes;
  if (static_cast<double>(bytes) > limit_for(new_head)) return false;

  for (const ir::NodeId value : values) members_[value].towards_head = new_head;
  for (const ir::NodeId head : heads) members_[head].towards_head = new_head;
  members_[new_head].segment_bytes = bytes;
  largest_bytes_ = std::max(largest_bytes_, bytes);
  return true;
}

}  // namespace graft::scheduler
