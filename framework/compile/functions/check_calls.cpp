// Refuses calls that would make a function's code wrong. It changes nothing.
//
// Nodes are passed by reference, and passes take different names for different memory. So with
//
//   function f(a, b):
//     a[i] = b[n - 1 - i]
//
// the call f(x, x) is an error, as f writes a node that reaches it twice. So is f(input, x), as an input is
// read-only.
//
// Needs: lifted code, where what a function captures shows in its calls.

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "framework/base/error.h"
#include "framework/compile/passes.h"
#include "framework/ir/functions.h"
#include "framework/ir/visit.h"

namespace graft::compile {
namespace {

using namespace ir;

// What each call may write, directly or through further calls.
class CallEffects {
 public:
  explicit CallEffects(const Code& code) : functions_(functions_in(code)) {
    iter(code, [&](const Argument& argument) {
      if (functions_.contains(argument.node)) passed_on_.insert(argument.node);
    });
    // Writes spread from callees to callers, and round and round among recursive functions.
    bool grew = true;
    while (grew) {
      grew = false;
      for (const auto& [name, function] : functions_) grew |= note_writes(*function);
    }
  }

  bool calls_a_kernel(const Call& call) const { return is_direct(call) && callee_of(call).is_kernel; }

  // Of the nodes that the call names.
  std::vector<NodeId> written_by(const Call& call) const {
    // A call through a parameter may reach any function that is ever passed on.
    const std::set<NodeId> callees = is_direct(call) ? std::set{call.callee} : passed_on_;
    std::vector<NodeId> written;
    for (size_t position = 0; position < call.arguments.size(); ++position) {
      const Argument& argument = call.arguments[position];
      const auto writes_it = [&](NodeId callee) { return writes_argument(callee, position, argument.node); };
      if (std::ranges::any_of(callees, writes_it)) written.push_back(argument.node);
      for (const NodeId bound : argument.bound) {
        if (writes(argument.node, bound)) written.push_back(bound);
      }
    }
    return written;
  }

  // Whether the callee could see the node under two names. All that capture it share one name.
  bool reaches_twice(const Call& call, NodeId node) const {
    const size_t extras = is_direct(call) ? callee_of(call).extra_parameters : 0;
    const std::span arguments(call.arguments);
    const auto as_argument =
        std::ranges::count(arguments.first(arguments.size() - extras), node, &Argument::node);
    if (as_argument != 1) return as_argument > 1;

    if (std::ranges::count(arguments.last(extras), node, &Argument::node) > 0) return true;
    const auto binds_it = [&](const Argument& argument) {
      return std::ranges::count(argument.bound, node) > 0;
    };
    if (std::ranges::any_of(arguments, binds_it)) return true;
    const auto captures_it = [&](NodeId function) { return captures(function, node); };
    return !is_direct(call) && std::ranges::any_of(passed_on_, captures_it);
  }

 private:
  bool is_direct(const Call& call) const { return functions_.contains(call.callee); }
  const Function& callee_of(const Call& call) const { return *functions_.at(call.callee); }

  // Returns whether any is new.
  bool note_writes(const Function& function) {
    std::set<NodeId>& written = writes_[function.name];
    const size_t before = written.size();
    const auto note_assignment = [&](const Assignment& assignment) {
      written.insert(assignment.target.node);
    };
    const auto note_call = [&](const Call& call) {
      for (const NodeId node : written_by(call)) written.insert(node);
    };
    iter(function.body, Match{note_assignment, note_call});
    return written.size() > before;
  }

  bool writes(NodeId function, NodeId node) const {
    const auto found = writes_.find(function);
    return found != writes_.end() && found->second.contains(node);
  }

  bool captures(NodeId function, NodeId node) const {
    return std::ranges::count(extra_parameters_of(*functions_.at(function)), node) > 0;
  }

  // Through its parameter, or because it also captures that node.
  bool writes_argument(NodeId callee, size_t position, NodeId argument) const {
    const std::vector<NodeId>& parameters = functions_.at(callee)->parameters;
    if (position < parameters.size() && writes(callee, parameters[position])) return true;
    return writes(callee, argument) && captures(callee, argument);
  }

  Functions functions_;
  std::set<NodeId> passed_on_;
  std::map<NodeId, std::set<NodeId>> writes_;
};

[[noreturn]] void refuse_write(const Nodes& nodes, const Call& call, NodeId node, std::string_view reason) {
  throw Error(text("the function ", describe(nodes, call.callee), " writes ", describe(nodes, node),
                   ", which ", reason));
}

}  // namespace

void check_calls(const Program& program) {
  if (!any_part(program.code, [](const Function& function) { return !function.is_kernel; })) return;
  const CallEffects effects(program.code);
  iter(program.code, [&](const Call& call) {
    if (effects.calls_a_kernel(call)) return;
    for (const NodeId node : effects.written_by(call)) {
      const Storage storage = program.nodes[node].storage;
      if (storage == Storage::input || storage == Storage::constant)
        refuse_write(program.nodes, call, node, "is read-only");
      if (effects.reaches_twice(call, node))
        refuse_write(program.nodes, call, node, "reaches it twice, as an argument or a capture");
    }
  });
}

}  // namespace graft::compile
