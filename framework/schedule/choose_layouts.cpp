#include <algorithm>
#include <map>

#include "framework/ir/assignment.h"
#include "framework/ir/convolution.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

using Form = Convolution;

bool is_channel(const Index& index) {
  return index.scale(Form::group) != 0 || index.scale(Form::output_channel) != 0 ||
         index.scale(Form::input_channel) != 0;
}

// oneDNN can follow a convolution's operand into another order of axes only if one axis holds all its
// channels and none repeats an iterator.
bool can_be_permuted(const Access& access, const Extents& space) {
  for (size_t i = 0; i < space.size(); ++i) {
    if (std::ranges::count_if(access.subscripts,
                              [&](const Subscript& each) { return each.index.scale(i) != 0; }) > 1)
      return false;
  }
  return std::ranges::count_if(access.subscripts, is_channel, &Subscript::index) <= 1;
}

// A reshape may as well go over the axes of whichever side has more, which leaves that side free.
void prefer_finer_axes(Assignment& assignment, const Nodes& nodes) {
  if (assignment.value.op != Op::load) return;
  Access& source = assignment.value.access;
  const Node& from = nodes[source.node];
  const Node& to = nodes[assignment.target.node];
  const auto is_in_order = [&](const Access& access) {
    Index difference = address(access).add(address(whole(access.node, assignment.space)), -1);
    const auto [low, high] = range(difference, assignment.space);
    return low == 0 && high == 0 && difference.lookups.empty() && !has_padding(access, assignment.space);
  };
  if (from.elements() != product(assignment.space) || to.elements() != from.elements() ||
      !is_in_order(source) || !is_in_order(assignment.target))
    return;
  assignment.space = from.dims.size() > to.dims.size() ? from.dims : to.dims;
  source = whole(source.node, assignment.space);
  assignment.target = whole(assignment.target.node, assignment.space);
}

// Only a temporary that is always seen through its own axes can be laid out freely.
PerNode<char> find_free_nodes(const Program& program) {
  const Nodes& nodes = program.nodes;
  PerNode<char> is_free(nodes.size());
  for (const NodeId node : nodes.ids())
    is_free[node] =
        static_cast<char>(nodes[node].storage == Storage::temporary && nodes[node].dims.size() > 2);
  const auto pin = [&](const NodeId& node) { is_free[node] = 0; };
  iter(program.code,
       Match{[&](const Access& access) {
               if (!std::ranges::equal(access.subscripts, nodes[access.node].dims, {}, &Subscript::extent))
                 pin(access.node);
             },
             [&](const Call& call) { iter(call, pin); },
             [&](const Exchange& exchange) { iter(exchange, pin); }});
  iter(program.code, [&](const Assignment& assignment) {
    if (assignment.engine == Engine::vector) return;
    iter(assignment, [&](const Access& access) {
      if (!can_be_permuted(access, assignment.space)) pin(access.node);
    });
  });
  return is_free;
}

// Spreads from the convolutions to every node that a vector statement indexes with the same channel.
class ChannelFinder {
 public:
  explicit ChannelFinder(const Program& program) : is_free_(find_free_nodes(program)) {
    iter(program.code, [&](const Assignment& assignment) {
      if (assignment.engine != Engine::vector) return seed(assignment);
      iter(assignment, [&](const Access& access) {
        if (is_free_[access.node] != 0) uses_[access.node].emplace_back(&assignment, &access);
      });
    });
    while (!pending_.empty()) {
      const NodeId node = pending_.back();
      pending_.pop_back();
      for (const auto& [assignment, access] : uses_[node])
        spread(*assignment, access->subscripts[channel_axes[node]].index);
    }
  }

  std::map<NodeId, size_t> channel_axes;

 private:
  void mark(const Access& access, const std::function<bool(const Index&)>& holds_channels) {
    const auto axis = std::ranges::find_if(access.subscripts, holds_channels, &Subscript::index);
    if (axis == access.subscripts.end() || is_free_[access.node] == 0) return;
    if (channel_axes.try_emplace(access.node, axis - access.subscripts.begin()).second)
      pending_.push_back(access.node);
  }

  void seed(const Assignment& convolution) {
    const NodeId filter = as_convolution(convolution)->filter.node;
    iter(convolution, [&](const Access& access) {
      if (access.node != filter) mark(access, is_channel);
    });
  }

  void spread(const Assignment& assignment, const Index& channel) {
    const auto shares_an_iterator = [&](const Index& index) {
      for (size_t i = 0; i < index.scales.size(); ++i) {
        if (index.scales[i] != 0 && channel.scale(i) != 0) return true;
      }
      return false;
    };
    iter(assignment, [&](const Access& access) { mark(access, shares_an_iterator); });
  }

  PerNode<char> is_free_;
  std::map<NodeId, std::vector<std::pair<const Assignment*, const Access*>>> uses_;
  std::vector<NodeId> pending_;
};

}  // namespace

void choose_layouts(Program& program) {
  map(program.code, [&](Assignment& assignment) { prefer_finer_axes(assignment, program.nodes); });
  const std::map<NodeId, size_t> channel_axes = ChannelFinder(program).channel_axes;
  map(program.code, [&](Access& access) {
    const auto found = channel_axes.find(access.node);
    if (found == channel_axes.end()) return;
    Subscript& channel = access.subscripts[found->second];
    channel.stride = 1;
    int64_t stride = channel.extent;
    for (auto axis = access.subscripts.rbegin(); axis != access.subscripts.rend(); ++axis) {
      if (&*axis == &channel) continue;
      axis->stride = stride;
      stride *= axis->extent;
    }
  });
}

}  // namespace graft::scheduler
