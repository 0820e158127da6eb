#include "framework/schedule/waiting_values.h"

#include <algorithm>
#include <span>

namespace graft::scheduler {
namespace {

using namespace ir;

// Even pointwise results cost 1 or 2% of a step's time to repeat. Unless memory is short, that pays only if
// the waiting values are large, and clearly more than the weights and their state.
constexpr double least_waiting_per_stored = 1.25;
// A value is small if the mean value is so many times as large.
constexpr int64_t small_value_ratio = 16;

int64_t bytes_in(Storage storage, const Nodes& nodes) {
  int64_t bytes = 0;
  for (const NodeId node : nodes.ids()) {
    if (nodes[node].storage == storage) bytes += nodes[node].bytes();
  }
  return bytes;
}

// The last statement after which most bytes wait for a later one.
size_t find_turn(const Code& code, const Uses& uses, const Nodes& nodes) {
  std::vector<int64_t> growth(code.size());
  for (const NodeId node : uses.nodes()) {
    if (nodes[node].storage != Storage::temporary) continue;
    growth[uses.of(node).front().position] += nodes[node].bytes();
    growth[uses.of(node).back().position] -= nodes[node].bytes();
  }
  size_t turn = 0;
  int64_t bytes = 0;
  int64_t most = 0;
  for (size_t position = 0; position < code.size(); ++position) {
    bytes += growth[position];
    if (bytes < most) continue;
    most = bytes;
    turn = position;
  }
  return turn;
}

}  // namespace

bool WaitingValues::is_small(const Node& value) const {
  return value.bytes() <= bytes / std::ssize(nodes) / small_value_ratio;
}

WaitingValues find_waiting_values(const Code& code, const Uses& uses, const Nodes& nodes) {
  WaitingValues waiting{.turn = find_turn(code, uses, nodes),
                        .wanted_at = PerNode<size_t>(nodes.size(), WaitingValues::never)};
  for (const NodeId node : uses.nodes()) {
    const std::span<const Use> all = uses.of(node);
    const auto late = std::ranges::upper_bound(all, waiting.turn, {}, &Use::position);
    if (nodes[node].storage != Storage::temporary || late == all.begin() || late == all.end()) continue;
    waiting.wanted_at[node] = late->position;
    waiting.bytes += nodes[node].bytes();
    waiting.nodes.push_back(node);
  }
  return waiting;
}

bool is_worth_shrinking(int64_t bytes, const Nodes& nodes, const Options& options) {
  if (bytes < options.least_waiting_bytes) return false;
  // The answer then decides what is rounded, which must not depend on how the weights are stored.
  if (options.precision != Precision::f32) return true;
  const auto stored = static_cast<double>(bytes_in(Storage::persistent, nodes));
  return static_cast<double>(bytes) >= least_waiting_per_stored * stored;
}

bool may_be_worth_shrinking(const Nodes& nodes, const Options& options) {
  return is_worth_shrinking(bytes_in(Storage::temporary, nodes), nodes, options);
}

}  // namespace graft::scheduler
