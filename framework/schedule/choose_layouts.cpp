// Stores the temporaries around convolutions channels-last, as these want them, so that nothing is
// reordered between layers. Only the strides in the accesses change.
//
//   y[s, c, h, w] =+ image * filter          =>      the same, with y and z lying as [s, h, w, c]
//   z[s, c, h, w] = relu(y[s, c, h, w])
//
// The layout spreads from each convolution to every temporary that a statement indexes with the same channel.
//
// Needs: convolutions recognised, matmuls not yet, and accesses that still have their axes.

#include <algorithm>
#include <functional>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/ir/convolution.h"
#include "framework/ir/uses.h"
#include "framework/schedule/copy_images.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// A sample, a channel and a position. With fewer axes, channels are last already.
constexpr size_t min_image_axes = 3;

bool is_convolution(const Assignment& assignment) { return assignment.engine != Engine::vector; }

// For an index within a convolution.
bool is_channel(const Index& index) {
  return index.scale(Convolution::group) != 0 || index.scale(Convolution::output_channel) != 0 ||
         index.scale(Convolution::input_channel) != 0;
}

bool share_an_iterator(const Index& a, const Index& b) {
  for (size_t i = 0; i < a.scales.size(); ++i) {
    if (a.scale(i) != 0 && b.scale(i) != 0) return true;
  }
  return false;
}

// Whether the points of the space, in order, reach each element of the node, in order.
bool walks_node_in_order(const Access& access, const Extents& space, const Nodes& nodes) {
  if (nodes[access.node].elements() != product(space) || has_padding(access, space)) return false;
  Index difference = address(access);
  difference.add(address(whole(access.node, space)), -1);
  const auto [low, high] = range(difference, space);
  return low == 0 && high == 0 && difference.lookups.empty();
}

// A reshape may as well go over the axes of whichever side has more, which leaves that side free.
void prefer_finer_axes(Assignment& assignment, const Nodes& nodes) {
  if (!assignment.value.is_load()) return;
  Access& source = assignment.value.access;
  Access& target = assignment.target;
  if (!walks_node_in_order(source, assignment.space, nodes)) return;
  if (!walks_node_in_order(target, assignment.space, nodes)) return;
  const Extents& source_dims = nodes[source.node].dims;
  const Extents& target_dims = nodes[target.node].dims;
  assignment.space = source_dims.size() > target_dims.size() ? source_dims : target_dims;
  source = whole(source.node, assignment.space);
  target = whole(target.node, assignment.space);
}

// Whether this use would still mean the same if the node's axes lay in another order.
bool allows_any_layout(const Use& use, const Node& node) {
  if (use.access == nullptr)
    return use.statement->as<Call>() == nullptr && use.statement->as<Exchange>() == nullptr;
  const std::vector<Subscript>& subscripts = use.access->subscripts;
  const bool goes_by_its_axes = std::ranges::equal(subscripts, node.dims, {}, &Subscript::extent);
  if (!goes_by_its_axes) return false;
  if (!is_convolution(std::get<Assignment>(*use.statement))) return true;
  // A convolution describes each array by one stride for each iterator, and one for all its channels.
  const auto channel_axes = std::ranges::count_if(subscripts, is_channel, &Subscript::index);
  return channel_axes <= 1 && !repeats_an_iterator(*use.access);
}

// Finds the axis that holds the channels, for each node that should have it last.
class ChannelFinder {
 public:
  explicit ChannelFinder(const Program& program) : uses_(program.code) {
    for (const NodeId id : uses_.nodes()) {
      const Node& node = program.nodes[id];
      if (node.storage != Storage::temporary || node.dims.size() < min_image_axes) continue;
      const auto allows_it = [&](const Use& use) { return allows_any_layout(use, node); };
      if (std::ranges::all_of(uses_.of(id), allows_it)) free_.insert(id);
    }
    iter(program.code, [&](const Assignment& assignment) { start_from(assignment); });
    while (!pending_.empty()) {
      const NodeId node = pending_.back();
      pending_.pop_back();
      spread_from(node);
    }
  }

  const std::unordered_map<NodeId, size_t>& channel_axes() const { return channel_axes_; }

 private:
  void start_from(const Assignment& assignment) {
    const auto convolution = as_convolution(assignment);
    if (!convolution) return;
    iter(assignment, [&](const Access& access) {
      if (access.node != convolution->filter.node) mark(access, is_channel);
    });
  }

  void spread_from(NodeId node) {
    for (const Use& use : uses_.of(node)) {
      const auto* assignment = use.statement->as<Assignment>();
      if (assignment == nullptr || is_convolution(*assignment)) continue;
      const Index& channel = use.access->subscripts[channel_axes_.at(node)].index;
      const auto follows_channel = [&](const Index& index) { return share_an_iterator(index, channel); };
      iter(*assignment, [&](const Access& access) { mark(access, follows_channel); });
    }
  }

  // The first choice for a node stands.
  void mark(const Access& access, const std::function<bool(const Index&)>& holds_channels) {
    if (!free_.contains(access.node) || channel_axes_.contains(access.node)) return;
    const auto axis = std::ranges::find_if(access.subscripts, holds_channels, &Subscript::index);
    if (axis == access.subscripts.end()) return;
    channel_axes_.emplace(access.node, axis - access.subscripts.begin());
    pending_.push_back(access.node);
  }

  Uses uses_;
  std::unordered_set<NodeId> free_;  // The nodes whose layout may change.
  std::unordered_map<NodeId, size_t> channel_axes_;
  std::vector<NodeId> pending_;  // Marked, but not yet spread from.
};

// The other axes keep their order.
void make_innermost(Access& access, size_t axis) {
  Subscript& innermost = access.subscripts[axis];
  innermost.stride = 1;
  int64_t stride = innermost.extent;
  for (Subscript& other : std::views::reverse(access.subscripts)) {
    if (&other == &innermost) continue;
    other.stride = stride;
    stride *= other.extent;
  }
}

}  // namespace

void choose_layouts(Program& program) {
  map(program.code, [&](Assignment& assignment) { prefer_finer_axes(assignment, program.nodes); });
  if (!any_part(program.code, is_convolution)) return;
  const ChannelFinder finder(program);
  map(program.code, [&](Access& access) {
    const auto found = finder.channel_axes().find(access.node);
    if (found != finder.channel_axes().end()) make_innermost(access, found->second);
  });
  copy_images(program);
}

}  // namespace graft::scheduler
