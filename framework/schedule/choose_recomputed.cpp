// Chooses which of the values that wait for backprop are dropped, to be computed again.
//
// The cheapest bytes go first. To drop a value costs the time of its statements, and of those behind it as
// far back as values that are at hand. In a large step, those that cost next to nothing always go, and then
// as many more as the options ask for, while their segments stay small.

#include "framework/schedule/choose_recomputed.h"

#include <algorithm>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/schedule/estimates.h"
#include "framework/schedule/repeatable.h"
#include "framework/schedule/segments.h"
#include "framework/schedule/waiting_values.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// More pointwise statements than this no longer hide behind the memory traffic that they save.
constexpr size_t most_free_statements = 4;
// Looking no further behind a value keeps the time to compile linear.
constexpr size_t most_values_behind = 32;

// Larger segments must spare this much of the time, as they take more room.
constexpr double clearly_less = 0.9;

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

// Makes one choice.
class Chooser {
 public:
  // `segment_scale` is the limit on segments, as a multiple of their best size in a plain chain.
  Chooser(const Code& code, const Uses& uses, const Nodes& nodes, const Repeatable& repeatable,
          const WaitingValues& waiting, double segment_scale)
      : code_(code),
        uses_(uses),
        nodes_(nodes),
        repeatable_(repeatable),
        waiting_(waiting),
        wanted_at_(waiting.wanted_at),
        segments_(nodes, waiting.bytes, segment_scale),
        chosen_{.nodes = PerNode<bool>(nodes.size())} {}

  Choice choose(const Options& options) {
    const bool takes_free_ones = is_worth_shrinking(waiting_.bytes, nodes_, options);
    for (const NodeId node : waiting_.nodes) offer(node);
    while (!offers_.empty()) {
      const Offer best = offers_.top();
      offers_.pop();
      const bool is_taken_anyway = takes_free_ones && best.is_free;
      if (!is_taken_anyway && chosen_.saved_bytes >= options.bytes_to_save) break;
      // What has been dropped since the offer may have changed what this one entails.
      const std::optional<Drop> drop = drop_of(best.node);
      if (!drop || !carry_out(*drop)) continue;
      if (!is_taken_anyway) chosen_.saved_bytes += drop->saved_bytes;
      chosen_.microseconds += drop->microseconds;
      chosen_.net_bytes += drop->saved_bytes;
    }
    chosen_.net_bytes -= segments_.largest_bytes();
    return chosen_;
  }

 private:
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

  std::optional<Drop> drop_of(NodeId node) const {
    const int64_t bytes = nodes_[node].bytes();
    // A small value would tie layers into one segment, for little gain.
    if (waiting_.is_small(nodes_[node]) || !repeatable_.can_recompute(node, wanted_at_[node]))
      return std::nullopt;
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
    if (nodes_[operand].storage != Storage::temporary || is_in(drop.computed) || is_in(drop.kept_instead))
      return;
    if (wanted_at_[operand] != WaitingValues::never) return drop.at_hand.push_back(operand);

    const NodeId dropped = drop.computed.front();
    const int64_t bytes = nodes_[operand].bytes();
    const bool is_better_kept = 2 * bytes <= drop.saved_bytes;
    if (!is_better_kept && repeatable_.can_recompute(operand, wanted_at_[dropped]))
      return drop.computed.push_back(operand);
    drop.kept_instead.push_back(operand);
    drop.saved_bytes -= bytes;
  }

  void offer(NodeId node) {
    const std::optional<Drop> drop = drop_of(node);
    if (!drop) return;
    offers_.push({.is_free = drop->is_free,
                  .bytes_per_microsecond = static_cast<double>(drop->saved_bytes) / drop->microseconds,
                  .wanted_at = wanted_at_[node],
                  .node = node});
  }

  // The values that it would be computed from, and those that are computed from it.
  std::vector<NodeId> neighbours_of(const Drop& drop) const {
    std::vector<NodeId> neighbours = drop.at_hand;
    for (const Use& use : uses_.of(drop.computed.front()))
      for_each_write(code_[use.position], [&](NodeId written) { neighbours.push_back(written); });
    return neighbours;
  }

  // Gives false, and changes nothing, if the value's segment would grow too large.
  bool carry_out(const Drop& drop) {
    if (!segments_.add(drop.computed, neighbours_of(drop))) return false;
    const size_t wanted_at = wanted_at_[drop.computed.front()];
    for (const NodeId node : drop.computed) {
      chosen_.nodes[node] = true;
      wanted_at_[node] = wanted_at;
    }
    for (const NodeId node : drop.kept_instead) wanted_at_[node] = wanted_at;
    for (const NodeId node : drop.kept_instead) offer(node);
    return true;
  }

  const Code& code_;
  const Uses& uses_;
  const Nodes& nodes_;
  const Repeatable& repeatable_;
  const WaitingValues& waiting_;
  // Also of the values that copies read.
  PerNode<size_t> wanted_at_;
  Segments segments_;
  Choice chosen_;
  std::priority_queue<Offer> offers_;
};

}  // namespace

Recomputed choose_recomputed(const Code& code, const Uses& uses, const Nodes& nodes, const Options& options) {
  const WaitingValues waiting = find_waiting_values(code, uses, nodes);
  const bool is_needless = options.bytes_to_save == 0 && !is_worth_shrinking(waiting.bytes, nodes, options);
  if (waiting.nodes.empty() || is_needless) return {.turn = waiting.turn};

  const Repeatable repeatable(code, uses, nodes, waiting.turn);
  const auto choose = [&](double segment_scale) {
    return Chooser(code, uses, nodes, repeatable, waiting, segment_scale).choose(options);
  };
  Choice best = choose(/*segment_scale=*/1);
  if (options.bytes_to_save == 0) return {.turn = waiting.turn, .nodes = std::move(best.nodes)};

  // Layers are no plain chain: they can be cut only here and there, which another limit may suit.
  for (const double segment_scale : {1.25, 1.6, 2.0}) {
    Choice other = choose(segment_scale);
    const bool both_suffice = std::min(best.saved_bytes, other.saved_bytes) >= options.bytes_to_save;
    const bool is_better = both_suffice ? other.microseconds < clearly_less * best.microseconds
                                        : other.net_bytes > best.net_bytes;
    if (is_better) best = std::move(other);
  }
  return {.turn = waiting.turn, .nodes = std::move(best.nodes)};
}

}  // namespace graft::scheduler
