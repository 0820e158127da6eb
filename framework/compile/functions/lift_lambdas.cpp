// Lambda lifting: moves every function to the top level, and passes it what it captured as extra arguments.
//
//   function f(v):                          function g(z, v):
//     function g(z): z += v                   z += v
//     g(x)                          =>      function f(v, x):
//     apply(g, x)                             g(x, v)
//   f(y)                                      apply(g(..., v), x)
//                                           f(y, x)
//
// A function also needs whatever those that it calls or passes on need. One that is passed on becomes a
// partial application. Callees come first, and functions that call each other stand together.
//
// Needs: no lazy code. Nodes are passed by reference, so an extra parameter keeps the id of what it captured.

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/ir/functions.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

struct EnclosingFunction {
  NodeId name = NodeId::none;
};

// Takes every function out of the code that holds it, and names the anonymous ones after their parents.
class HoistFunctions : public Transform<HoistFunctions, EnclosingFunction, std::vector<Function>> {
 public:
  explicit HoistFunctions(Nodes& nodes) : nodes_(&nodes) {}

  std::vector<Function> take_from(Code& code) {
    std::vector<Function> hoisted;
    on(code, {}, hoisted);
    return hoisted;
  }

  Nothing sequence(Code& code, const EnclosingFunction& parent, std::vector<Function>& hoisted) {
    for (Statement& statement : code) {
      if (auto* function = statement.as<Function>()) {
        hoist(std::move(*function), parent, hoisted);
      } else if (statement.as<Assignment>() == nullptr) {
        over(statement, parent, hoisted);
      }
    }
    std::erase_if(code, [](const Statement& statement) { return statement.as<Function>() != nullptr; });
    return {};
  }

 private:
  void hoist(Function function, const EnclosingFunction& parent, std::vector<Function>& hoisted) {
    std::string& name = (*nodes_)[function.name].origin.name;
    if (name.empty()) name = next_name_inside(parent.name);
    on(function.body, {.name = function.name}, hoisted);
    // Code that is included twice defines its functions twice.
    if (seen_.insert(function.name).second) hoisted.push_back(std::move(function));
  }

  std::string next_name_inside(NodeId parent) {
    const std::string parent_name = parent == NodeId::none ? "main" : name_of(*nodes_, parent);
    const int number = ++anonymous_children_[parent];
    return text(parent_name, '.', number);
  }

  Nodes* nodes_;
  std::map<NodeId, int> anonymous_children_;
  std::set<NodeId> seen_;
};

// A function with what is known of it so far.
struct Lifting {
  Function function;
  std::set<NodeId> callees;  // Those that it passes on too.
  std::set<NodeId> captured;
};
using Liftings = std::map<NodeId, Lifting>;

// Sorts each function's free nodes into the functions that it refers to and the nodes that it captures
// itself.
Liftings find_direct_captures(std::vector<Function> functions) {
  Liftings liftings;
  for (Function& function : functions) {
    Lifting& lifting = liftings[function.name];
    lifting.function = std::move(function);
  }
  for (auto& [name, lifting] : liftings) {
    for (const NodeId node : free_nodes(lifting.function)) {
      std::set<NodeId>& kind = liftings.contains(node) ? lifting.callees : lifting.captured;
      kind.insert(node);
    }
  }
  return liftings;
}

// Functions that can all reach each other: a strongly connected component of the call graph.
using CallGroup = std::vector<NodeId>;

// Tarjan's algorithm, which finishes each group after all that it calls.
class CallGroupFinder {
 public:
  explicit CallGroupFinder(const Liftings& liftings) : liftings_(liftings) {}

  std::vector<CallGroup> find(const std::vector<NodeId>& roots) && {
    for (const NodeId root : roots) visit(root);
    return std::move(groups_);
  }

 private:
  struct Visit {
    size_t earliest_reached = 0;  // The number of the first visit, of an open function, that it can reach.
    bool is_open = true;          // It is in no group yet.
  };

  const Visit& visit(NodeId function) {
    const size_t number = visits_.size();
    const auto [entry, is_new] = visits_.try_emplace(function, Visit{.earliest_reached = number});
    Visit& own = entry->second;
    if (!is_new) return own;

    const auto open_before = std::ssize(open_);
    open_.push_back(function);
    for (const NodeId callee : liftings_.at(function).callees) {
      const Visit& reached = visit(callee);
      if (reached.is_open) own.earliest_reached = std::min(own.earliest_reached, reached.earliest_reached);
    }
    if (own.earliest_reached == number) close_group(open_.begin() + open_before);
    return own;
  }

  void close_group(std::vector<NodeId>::iterator first) {
    CallGroup group(first, open_.end());
    open_.erase(first, open_.end());
    for (const NodeId function : group) visits_.at(function).is_open = false;
    std::ranges::sort(group);
    groups_.push_back(std::move(group));
  }

  const Liftings& liftings_;
  std::map<NodeId, Visit> visits_;
  std::vector<NodeId> open_;
  std::vector<CallGroup> groups_;
};

// Returns whether that added anything.
bool capture_for_callees(Lifting& caller, const Liftings& liftings) {
  if (caller.callees.empty()) return false;
  const std::set<NodeId> bound = bound_nodes(caller.function);
  const size_t before = caller.captured.size();
  for (const NodeId callee : caller.callees) {
    for (const NodeId node : liftings.at(callee).captured) {
      if (!bound.contains(node)) caller.captured.insert(node);
    }
  }
  return caller.captured.size() > before;
}

// The groups that this one calls must be done. Within it, captures go round until all have them.
void spread_captures(const CallGroup& group, Liftings& liftings) {
  bool grew = true;
  while (grew) {
    grew = false;
    for (const NodeId function : group) grew |= capture_for_callees(liftings.at(function), liftings);
  }
}

bool passes_a_function(const Program& program) {
  const auto is_function = [&](const Argument& argument) {
    return program.nodes[argument.node].storage == Storage::function;
  };
  return any_part(program.code, is_function);
}

void pass_captures(Code& code, const Liftings& liftings) {
  const auto captured_by = [&](NodeId node) {
    const auto found = liftings.find(node);
    if (found == liftings.end()) return std::vector<NodeId>{};
    return std::vector(found->second.captured.begin(), found->second.captured.end());
  };
  map(code, [&](Call& call) {
    for (Argument& argument : call.arguments) argument.bound = captured_by(argument.node);
    for (const NodeId node : captured_by(call.callee)) call.arguments.push_back({.node = node});
  });
}

}  // namespace

void lift_lambdas(Program& program) {
  // A function that is passed on may be entered again in ways that the call graph does not show.
  const bool has_indirect_calls = passes_a_function(program);

  std::vector<Function> functions = HoistFunctions(program.nodes).take_from(program.code);
  std::vector<NodeId> names;
  for (const Function& function : functions) names.push_back(function.name);
  Liftings liftings = find_direct_captures(std::move(functions));

  Code lifted;
  for (const CallGroup& group : CallGroupFinder(liftings).find(names)) {
    spread_captures(group, liftings);
    for (const NodeId name : group) {
      auto& [function, callees, captured] = liftings.at(name);
      add_extra_parameters(function, std::vector(captured.begin(), captured.end()));
      const bool is_recursive = group.size() > 1 || callees.contains(name);
      if (!is_recursive && !has_indirect_calls) function.max_depth = 1;
      lifted.emplace_back(std::move(function));
    }
  }
  std::ranges::move(program.code, std::back_inserter(lifted));
  program.code = std::move(lifted);
  pass_captures(program.code, liftings);
}

}  // namespace graft::compile
