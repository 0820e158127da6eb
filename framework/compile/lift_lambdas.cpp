#include <algorithm>
#include <map>
#include <set>

#include "framework/compile/passes.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

struct Parent {
  NodeId function = NodeId::none;
};

// Takes every function out of the code that holds it, and names the anonymous ones after their parents.
class Hoist : public Transform<Hoist, Parent, std::vector<Function>> {
 public:
  explicit Hoist(Nodes& nodes) : nodes_(&nodes) {}

  Nothing sequence(Code& code, const Parent& parent, std::vector<Function>& hoisted) {
    for (Statement& statement : code) {
      auto* function = statement.as<Function>();
      if (function == nullptr) {
        if (statement.as<Assignment>() == nullptr) over(statement, parent, hoisted);
        continue;
      }
      if (std::string& name = (*nodes_)[function->name].origin.name; name.empty()) {
        name = text(parent.function == NodeId::none ? "main" : name_of(*nodes_, parent.function), '.',
                    ++anonymous_[parent.function]);
      }
      on(function->body, {function->name}, hoisted);
      hoisted.push_back(std::move(*function));
    }
    std::erase_if(code, [](const Statement& statement) { return statement.as<Function>() != nullptr; });
    return {};
  }

  std::vector<Function> from(Code& code) {
    std::vector<Function> hoisted;
    on(code, {}, hoisted);
    return hoisted;
  }

 private:
  Nodes* nodes_;
  std::map<NodeId, int> anonymous_;
};

// Finds each function's extra parameters, one strongly connected component of the call graph at a time,
// callees first (Tarjan's order).
class Captures {
 public:
  explicit Captures(const std::vector<Function>& functions) {
    for (const Function& function : functions) entries_[function.name].bound = bound_by(function);
    for (const Function& function : functions) {
      Entry& entry = entries_[function.name];
      iter(function.body, [&](const NodeId& node) {
        if (entries_.contains(node)) {
          entry.callees.insert(node);
        } else if (!entry.bound.contains(node)) {
          entry.extra.insert(node);
        }
      });
    }
    for (const Function& function : functions) visit(function.name);
  }

  /// None for a node that is no function's name.
  std::vector<NodeId> extra(NodeId function) const {
    const auto found = entries_.find(function);
    return found == entries_.end() ? std::vector<NodeId>{}
                                   : std::vector(found->second.extra.begin(), found->second.extra.end());
  }
  size_t position(NodeId function) const { return entries_.at(function).position; }
  bool is_recursive(NodeId function) const { return entries_.at(function).is_recursive; }

 private:
  struct Entry {
    std::set<NodeId> bound;
    std::set<NodeId> extra;
    std::set<NodeId> callees;
    size_t lowest = 0;  // The earliest visit that it reaches among unsolved functions. 0 until it is visited.
    size_t position = 0;
    bool is_solved = false;
    bool is_recursive = false;
  };

  static std::set<NodeId> bound_by(const Function& function) {
    std::set<NodeId> bound(function.parameters.begin(), function.parameters.end());
    bound.insert(function.locals.begin(), function.locals.end());
    return bound;
  }

  void visit(NodeId function) {
    Entry& entry = entries_[function];
    if (entry.lowest != 0) return;
    const size_t number = entry.lowest = ++visits_;
    const auto depth = std::ssize(stack_);
    stack_.push_back(function);
    for (const NodeId callee : entry.callees) {
      visit(callee);
      if (!entries_[callee].is_solved) entry.lowest = std::min(entry.lowest, entries_[callee].lowest);
    }
    if (entry.lowest != number) return;
    solve({stack_.begin() + depth, stack_.end()});
    stack_.erase(stack_.begin() + depth, stack_.end());
  }

  void solve(std::vector<NodeId> group) {
    for (bool grew = true; grew;) {
      grew = false;
      for (const NodeId function : group) {
        Entry& entry = entries_[function];
        for (const NodeId callee : entry.callees) {
          for (const NodeId node : extra(callee))
            grew |= !entry.bound.contains(node) && entry.extra.insert(node).second;
        }
      }
    }
    std::ranges::sort(group);
    for (const NodeId function : group) {
      Entry& entry = entries_[function];
      entry.is_solved = true;
      entry.is_recursive = group.size() > 1 || entry.callees.contains(function);
      entry.position = solved_++;
    }
  }

  std::map<NodeId, Entry> entries_;
  std::vector<NodeId> stack_;
  size_t visits_ = 0;
  size_t solved_ = 0;
};

}  // namespace

void lift_lambdas(Program& program) {
  std::vector<Function> functions = Hoist(program.nodes).from(program.code);
  // Code that is included twice defines its functions twice.
  std::set<NodeId> seen;
  std::erase_if(functions, [&](const Function& function) { return !seen.insert(function.name).second; });
  const Captures captures(functions);
  std::ranges::sort(functions, {},
                    [&](const Function& function) { return captures.position(function.name); });

  // A function that is passed on may be entered again in ways that the call graph does not show.
  const auto passes_a_function = [&](bool found, const Argument& argument) {
    return found || program.nodes[argument.node].storage == Storage::function;
  };
  bool has_indirect_calls = ir::reduce(program.code, false, passes_a_function);
  for (const Function& function : functions)
    has_indirect_calls = ir::reduce(function, has_indirect_calls, passes_a_function);

  Code lifted;
  for (Function& function : functions) {
    const std::vector<NodeId> extra = captures.extra(function.name);
    function.parameters.insert(function.parameters.end(), extra.begin(), extra.end());
    function.extra_parameters = extra.size();
    if (!captures.is_recursive(function.name) && !has_indirect_calls) function.max_depth = 1;
    lifted.emplace_back(std::move(function));
  }
  std::ranges::move(program.code, std::back_inserter(lifted));
  program.code = std::move(lifted);
  map(program.code, [&](Call& call) {
    for (Argument& argument : call.arguments) argument.bound = captures.extra(argument.node);
    for (const NodeId node : captures.extra(call.callee)) call.arguments.push_back({node});
  });
}

}  // namespace graft::compile
