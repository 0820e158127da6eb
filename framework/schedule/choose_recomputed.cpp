// Chooses which of the values that wait for backprop are dropped, to be computed again.
//
// The cheapest bytes go first. To drop a value costs the time of its statements, and of those behind it as
// far back as values that are at hand. In a large step, those that cost next to nothing always go, and then
// as many more as the options ask for.
//
// Values that are computed from each other come back together, as a *segment*. So segments must stay small,
// or backprop would begin by computing everything again. The values between them, such as each layer's input,
// are thereby kept.

#include "framework/schedule/choose_recomputed.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <queue>
#include <unordered_set>
#include <utility>

#include "framework/ir/assignment.h"
#include "framework/ir/liveness.h"
#include "framework/schedule/estimates.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// Even pointwise results cost 1 or 2% of a step's time to repeat. Unless memory is short, that pays only if
// the waiting values are large, and clearly more than the weights and their state.
constexpr int64_t least_waiting_bytes = 256'000'000;
constexpr double least_waiting_per_stored = 1.25;
// More pointwise statements than this no longer hide behind the memory traffic that they save.
constexpr size_t most_free_statements = 4;
// Looking no further behind a value keeps the time to compile linear.
constexpr size_t most_values_behind = 32;
// A value with more readers, such as a mask, serves many layers, and would tie them into one segment.
constexpr int64_t most_forward_reads = 12;
// So would a small one, for little gain. It is small if the mean value is so many times as large.
constexpr int64_t small_value_ratio = 16;

// Larger segments must spare this much of the time, as they take more room.
constexpr double clearly_less = 0.9;

constexpr size_t never = std::numeric_limits<size_t>::max();

bool is_temporary(const Node& node) { return node.storage == Storage::temporary; }

int64_t bytes_in(Storage storage, const Nodes& nodes) {
  int64_t bytes = 0;
  for (const NodeId node : nodes.ids()) {
    if (nodes[node].storage == storage) bytes += nodes[node].bytes();
  }
  return bytes;
}

bool is_worth_shrinking(int64_t bytes, const Nodes& nodes) {
  if (bytes < least_waiting_bytes) return false;
  const auto stored = static_cast<double>(bytes_in(Storage::persistent, nodes));
  return static_cast<double>(bytes) >= least_waiting_per_stored * stored;
}

// The last statement after which most bytes wait for a later one.
size_t find_turn(const Code& code, const Uses& uses, const Nodes& nodes) {
  std::vector<int64_t> growth(code.size());
  for (const NodeId node : uses.nodes()) {
    if (!is_temporary(nodes[node])) continue;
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

bool is_free_to_repeat(const Assignment& assignment) {
  const bool draws = any_part(assignment.value, [](const Expr& expr) { return expr.op == Op::random; });
  return assignment.engine == Engine::vector && is_injective(assignment.target, assignment.space) && !draws;
}

struct Choice {
  PerNode<bool> nodes;
  // Beyond the values that are always dropped.
  int64_t saved_bytes = 0;
  double microseconds = 0;
  // How much less is in use when the largest segment is back.
  int64_t net_bytes = 0;
};

class Chooser {
 public:
  Chooser(const Code& code, const Uses& uses, const Nodes& nodes, size_t turn)
      : code_(code),
        uses_(uses),
        nodes_(nodes),
        turn_(turn),
        reached_by_calls_(nodes_that_calls_reach(code)) {}

  // `segment_scale` is the limit on segments, as a multiple of their best size in a plain chain.
  Choice choose(int64_t bytes_to_save, double segment_scale) {
    chosen_ = {.nodes = PerNode<bool>(nodes_.size())};
    segment_scale_ = segment_scale;
    const std::vector<NodeId> waiting = find_waiting();
    const bool takes_free_ones = is_worth_shrinking(waiting_bytes_, nodes_);
    if (waiting.empty() || (!takes_free_ones && bytes_to_save == 0)) return chosen_;
    small_bytes_ = waiting_bytes_ / std::ssize(waiting) / small_value_ratio;
    offers_ = {};
    for (const NodeId node : waiting) offer(node);

    int64_t largest_segment = 0;
    while (!offers_.empty()) {
      const Offer best = offers_.top();
      offers_.pop();
      const bool is_taken_anyway = takes_free_ones && best.is_free;
      if (!is_taken_anyway && chosen_.saved_bytes >= bytes_to_save) break;
      // What has been dropped since the offer may have changed what this one entails.
      const std::optional<Drop> drop = drop_of(best.node);
      if (!drop || !carry_out(*drop)) continue;
      if (!is_taken_anyway) chosen_.saved_bytes += drop->saved_bytes;
      chosen_.microseconds += drop->microseconds;
      chosen_.net_bytes += drop->saved_bytes;
      largest_segment = std::max(largest_segment, values_[best.node].segment_bytes);
    }
    chosen_.net_bytes -= largest_segment;
    return chosen_;
  }

 private:
  struct Value {
    // The first position after the turn at which it is wanted.
    size_t wanted_at = never;
    // Once it is recomputed: a value of its segment that is nearer to the segment's head, or itself.
    NodeId towards_head = NodeId::none;
    // Of a head.
    int64_t segment_bytes = 0;
  };

  // What dropping one value entails.
  struct Drop {
    // The value, and those behind it that are not at hand.
    std::vector<NodeId> computed;
    // Those behind it that would have to wait in its place.
    std::vector<NodeId> kept_instead;
    // Those behind it that wait anyway, or are recomputed already.
    std::vector<NodeId> at_hand;
    int64_t saved_bytes = 0;
    double microseconds = 0;
    bool is_free = true;
  };

  struct Offer {
    bool is_free = false;
    double bytes_per_microsecond = 0;
    // Among equals, the one that would wait longest goes first.
    size_t wanted_at = 0;
    NodeId node = NodeId::none;

    auto operator<=>(const Offer&) const = default;
  };

  std::vector<NodeId> find_waiting() {
    values_ = PerNode<Value>(nodes_.size());
    waiting_bytes_ = 0;
    std::vector<NodeId> waiting;
    for (const NodeId node : uses_.nodes()) {
      const std::span<const Use> uses = uses_.of(node);
      const auto late = std::ranges::upper_bound(uses, turn_, {}, &Use::position);
      if (!is_temporary(nodes_[node]) || late == uses.begin() || late == uses.end()) continue;
      values_[node].wanted_at = late->position;
      waiting_bytes_ += nodes_[node].bytes();
      waiting.push_back(node);
    }
    return waiting;
  }

  // What is legal.

  // Whether anything may write the node after the first position, up to the second.
  bool changes_between(NodeId node, size_t after, size_t until) const {
    const Storage storage = nodes_[node].storage;
    if (storage == Storage::input || storage == Storage::constant) return false;
    if (reached_by_calls_.contains(node)) return true;
    const std::span<const Use> uses = uses_.of(node);
    const auto first = std::ranges::upper_bound(uses, after, {}, &Use::position);
    const auto last = std::ranges::upper_bound(uses, until, {}, &Use::position);
    return std::any_of(first, last, [](const Use& use) { return use.writes || use.statement->as<Call>(); });
  }

  // Whether the statement can run again, at the later position, for the sake of this node.
  bool can_repeat(size_t position, NodeId node, size_t later) const {
    const Statement& statement = code_[position];
    if (statement.as<Assignment>() == nullptr && statement.as<Section>() == nullptr) return false;
    bool can = true;
    for_each_write(statement, [&](NodeId written) {
      if (written == node) return;
      can &= is_temporary(nodes_[written]) && writers_of(written, uses_).size() == 1;
    });
    for (const NodeId operand : operands_of(statement)) can &= !changes_between(operand, position, later);
    return can;
  }

  bool can_recompute(NodeId node, size_t later) const {
    if (!is_temporary(nodes_[node]) || changes_between(node, turn_, never)) return false;
    int64_t forward_reads = 0;
    size_t last_reader = never;
    for (const Use& use : uses_.of(node)) {
      if (use.statement->as<Call>() != nullptr) return false;
      if (use.writes || use.position > turn_ || use.position == last_reader) continue;
      last_reader = use.position;
      ++forward_reads;
    }
    const auto can_repeat_it = [&](size_t position) { return can_repeat(position, node, later); };
    return forward_reads <= most_forward_reads && std::ranges::all_of(writers_of(node, uses_), can_repeat_it);
  }

  // What it costs.

  std::optional<Drop> drop_of(NodeId node) const {
    const int64_t bytes = nodes_[node].bytes();
    if (bytes <= small_bytes_ || !can_recompute(node, values_[node].wanted_at)) return std::nullopt;
    Drop drop{.computed = {node}, .saved_bytes = bytes};
    size_t statements = 0;
    // The list grows while it is walked.
    for (size_t next = 0; next < drop.computed.size(); ++next) {
      if (next == most_values_behind) return std::nullopt;
      for (const size_t position : writers_of(drop.computed[next], uses_)) {
        ++statements;
        add_time(code_[position], drop);
        for (const NodeId operand : operands_of(code_[position])) add_operand(operand, drop);
      }
    }
    drop.is_free &= statements <= most_free_statements;
    if (drop.saved_bytes <= 0) return std::nullopt;
    return drop;
  }

  void add_time(const Statement& statement, Drop& drop) const {
    iter(statement, [&](const Assignment& assignment) {
      drop.microseconds += cost::estimated_microseconds(assignment);
      drop.is_free &= is_free_to_repeat(assignment);
    });
  }

  void add_operand(NodeId operand, Drop& drop) const {
    const auto is_in = [&](const std::vector<NodeId>& list) { return std::ranges::count(list, operand) > 0; };
    if (!is_temporary(nodes_[operand]) || is_in(drop.computed) || is_in(drop.kept_instead)) return;
    if (values_[operand].wanted_at != never) return drop.at_hand.push_back(operand);

    const NodeId dropped = drop.computed.front();
    const int64_t bytes = nodes_[operand].bytes();
    const bool is_better_kept = 2 * bytes <= drop.saved_bytes;
    if (!is_better_kept && can_recompute(operand, values_[dropped].wanted_at))
      return drop.computed.push_back(operand);
    drop.kept_instead.push_back(operand);
    drop.saved_bytes -= bytes;
  }

  void offer(NodeId node) {
    const std::optional<Drop> drop = drop_of(node);
    if (!drop) return;
    offers_.push({.is_free = drop->is_free,
                  .bytes_per_microsecond = static_cast<double>(drop->saved_bytes) / drop->microseconds,
                  .wanted_at = values_[node].wanted_at,
                  .node = node});
  }

  // Segments.

  NodeId head_of(NodeId node) {
    while (values_[node].towards_head != node) {
      NodeId& link = values_[node].towards_head;
      link = values_[link].towards_head;  // Halves the way for the next search.
      node = link;
    }
    return node;
  }

  // The heads of the segments that the value would be computed from, and of those that are computed from it.
  std::vector<NodeId> segments_beside(const Drop& drop) {
    std::vector<NodeId> neighbours = drop.at_hand;
    for (const Use& use : uses_.of(drop.computed.front()))
      for_each_write(code_[use.position], [&](NodeId written) { neighbours.push_back(written); });
    std::vector<NodeId> heads;
    for (const NodeId neighbour : neighbours) {
      if (chosen_.nodes[neighbour] && std::ranges::count(heads, head_of(neighbour)) == 0)
        heads.push_back(head_of(neighbour));
    }
    return heads;
  }

  // To cut W bytes into segments of S, with values of V bytes kept between them, takes W V / S + S at the
  // peak. That is least for S = sqrt(W V).
  double segment_limit(NodeId value) const {
    return segment_scale_ *
           std::sqrt(static_cast<double>(waiting_bytes_) * static_cast<double>(nodes_[value].bytes()));
  }

  // Gives false, and changes nothing, if the value's segment would grow too large.
  bool carry_out(const Drop& drop) {
    const NodeId dropped = drop.computed.front();
    const std::vector<NodeId> heads = segments_beside(drop);
    int64_t bytes = nodes_[dropped].bytes();
    for (const NodeId head : heads) bytes += values_[head].segment_bytes;
    if (static_cast<double>(bytes) > segment_limit(dropped)) return false;

    const size_t wanted_at = values_[dropped].wanted_at;
    for (const NodeId node : drop.computed) {
      chosen_.nodes[node] = true;
      values_[node] = {.wanted_at = wanted_at, .towards_head = dropped};
    }
    for (const NodeId head : heads) values_[head].towards_head = dropped;
    values_[dropped].segment_bytes = bytes;
    for (const NodeId node : drop.kept_instead) values_[node].wanted_at = wanted_at;
    for (const NodeId node : drop.kept_instead) offer(node);
    return true;
  }

  const Code& code_;
  const Uses& uses_;
  const Nodes& nodes_;
  const size_t turn_;
  const std::unordered_set<NodeId> reached_by_calls_;

  // Of the choice that is being made.
  double segment_scale_ = 1;
  PerNode<Value> values_;
  Choice chosen_;
  int64_t waiting_bytes_ = 0;
  int64_t small_bytes_ = 0;
  std::priority_queue<Offer> offers_;
};

}  // namespace

bool may_recompute(const Nodes& nodes, const Options& options) {
  return options.bytes_to_save > 0 || is_worth_shrinking(bytes_in(Storage::temporary, nodes), nodes);
}

Recomputed choose_recomputed(const Code& code, const Uses& uses, const Nodes& nodes, const Options& options) {
  const size_t turn = find_turn(code, uses, nodes);
  Chooser chooser(code, uses, nodes, turn);
  Choice best = chooser.choose(options.bytes_to_save, /*segment_scale=*/1);
  if (options.bytes_to_save == 0) return {.turn = turn, .nodes = std::move(best.nodes)};

  // Layers are no plain chain: they can be cut only here and there, which another limit may suit.
  for (const double segment_scale : {1.25, 1.6, 2.0}) {
    Choice other = chooser.choose(options.bytes_to_save, segment_scale);
    const bool both_suffice = std::min(best.saved_bytes, other.saved_bytes) >= options.bytes_to_save;
    const bool is_better = both_suffice ? other.microseconds < clearly_less * best.microseconds
                                        : other.net_bytes > best.net_bytes;
    if (is_better) best = std::move(other);
  }
  return {.turn = turn, .nodes = std::move(best.nodes)};
}

std::vector<size_t> writers_of(NodeId node, const Uses& uses) {
  std::vector<size_t> positions;
  for (const Use& use : uses.of(node)) {
    if (use.writes && (positions.empty() || positions.back() != use.position))
      positions.push_back(use.position);
  }
  return positions;
}

std::vector<NodeId> operands_of(const Statement& statement) {
  std::vector<NodeId> operands;
  iter(statement, [&](const NodeId& node) { operands.push_back(node); });
  for_each_write(statement, [&](NodeId written) { std::erase(operands, written); });
  return operands;
}

}  // namespace graft::scheduler
