#pragma once

#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "framework/ir/code.h"

/// Which values are still wanted: `LiveNodes` for removing code, and `Lifetimes` for sharing memory.
namespace graft::ir {

/// The nodes whose present value later code may read, while a pass walks backward through code.
class LiveNodes {
 public:
  bool contains(NodeId node) const { return live_.contains(node); }
  size_t size() const { return live_.size(); }

  /// Moves from after the statement to before it: what it overwrites is dead there, and what it reads is
  /// live. Any statement but an assignment counts as reading all that it names.
  void step_back_over(const Statement& statement, const Nodes& nodes);
  void add(NodeId node) { live_.insert(node); }

  /// Code that may not run, such as the body of a condition, ends no value's life. Call `begin_branch` before
  /// the walk through it, and hand what that gives to `end_branch` afterwards.
  size_t begin_branch() const { return overwritten_.size(); }
  void end_branch(size_t mark);

 private:
  std::unordered_set<NodeId> live_;
  /// Those that were taken out of `live_`, in order.
  std::vector<NodeId> overwritten_;
};

/// The nodes that some function names and that are not its locals, or those of a function inside it. A call
/// may read or write any of them.
std::unordered_set<NodeId> nodes_that_calls_reach(const Code& code);

/// The first and the last step at which each node is used. The caller says what a step is: a statement, a
/// kernel, a loop. Nodes whose lifetimes do not overlap can share their memory.
class Lifetimes {
 public:
  struct Lifetime {
    size_t first = 0;
    size_t last = 0;
  };

  /// Steps must come in rising order.
  void note(NodeId node, size_t step);

  /// The node must have been noted.
  Lifetime of(NodeId node) const { return lifetimes_.at(node); }
  /// In the order in which they were noted.
  std::span<const NodeId> starting_at(size_t step) const;
  /// In the order of their ids.
  std::vector<NodeId> ending_at(size_t step) const;

 private:
  struct Step {
    std::vector<NodeId> starting;
    std::vector<NodeId> used;
  };

  std::unordered_map<NodeId, Lifetime> lifetimes_;
  std::vector<Step> steps_;
};

}  // namespace graft::ir
