#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "framework/base/error.h"
#include "framework/compile/passes.h"
#include "framework/ir/visit.h"

namespace graft::compile {
namespace {

using namespace ir;

class Effects {
 public:
  explicit Effects(const Program& program) {
    iter(program.code, [&](const Function& function) { functions_[function.name] = &function; });
    iter(program.code, [&](const Argument& argument) {
      if (functions_.contains(argument.node)) passed_.insert(argument.node);
    });
    for (bool grew = true; grew;) {
      grew = false;
      for (const auto& [name, function] : functions_) {
        const auto note = [&, &writes = writes_[name]](NodeId node) { grew |= writes.insert(node).second; };
        iter(function->body, Match{[&](const Assignment& assignment) { note(assignment.target.node); },
                                   [&](const Call& call) { std::ranges::for_each(written_by(call), note); }});
      }
    }
  }

  std::vector<NodeId> written_by(const Call& call) {
    // A call through a parameter may reach any function that is ever passed.
    const std::set<NodeId> callees = functions_.contains(call.callee) ? std::set{call.callee} : passed_;
    std::vector<NodeId> written;
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const auto& [node, bound] = call.arguments[i];
      const auto writes_it = [&](NodeId callee) {
        const std::vector<NodeId>& parameters = functions_.at(callee)->parameters;
        return (i < parameters.size() && writes_[callee].contains(parameters[i])) ||
               (captures(callee, node) && writes_[callee].contains(node));
      };
      if (std::ranges::any_of(callees, writes_it)) written.push_back(node);
      std::ranges::copy_if(bound, std::back_inserter(written),
                           [&](NodeId each) { return writes_[node].contains(each); });
    }
    return written;
  }

  // Whether the callee could see the node under two names. All that capture it share one name.
  bool reaches_twice(const Call& call, NodeId node) const {
    const auto callee = functions_.find(call.callee);
    const bool is_direct = callee != functions_.end();
    const auto extras =
        call.arguments.end() - (is_direct ? static_cast<ptrdiff_t>(callee->second->extra_parameters) : 0);
    const auto as_argument = std::ranges::count(call.arguments.begin(), extras, node, &Argument::node);
    const auto binds_it = [&](const Argument& argument) {
      return std::ranges::count(argument.bound, node) > 0;
    };
    const bool is_captured =
        std::ranges::count(extras, call.arguments.end(), node, &Argument::node) > 0 ||
        std::ranges::any_of(call.arguments, binds_it) ||
        (!is_direct && std::ranges::any_of(passed_, [&](NodeId each) { return captures(each, node); }));
    return as_argument + (is_captured ? 1 : 0) > 1;
  }

  bool is_kernel(NodeId name) const { return functions_.contains(name) && functions_.at(name)->is_kernel; }

 private:
  bool captures(NodeId name, NodeId node) const {
    const Function& function = *functions_.at(name);
    return std::ranges::count(std::span(function.parameters).last(function.extra_parameters), node) > 0;
  }

  std::map<NodeId, const Function*> functions_;
  std::set<NodeId> passed_;
  std::map<NodeId, std::set<NodeId>> writes_;
};

}  // namespace

void check_calls(const Program& program) {
  const Nodes& nodes = program.nodes;
  Effects effects(program);
  iter(program.code, [&](const Call& call) {
    if (effects.is_kernel(call.callee)) return;
    for (const NodeId node : effects.written_by(call)) {
      const auto fail = [&](std::string_view reason) {
        throw Error(text("the function ", describe(nodes, call.callee), " writes ", describe(nodes, node),
                         ", which ", reason));
      };
      if (nodes[node].storage == Storage::input || nodes[node].storage == Storage::constant)
        fail("is read-only");
      if (effects.reaches_twice(call, node)) fail("reaches it twice, as an argument or a capture");
    }
  });
}

}  // namespace graft::compile
