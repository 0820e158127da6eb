// Proves that lifting did its work. It changes nothing, and throws InternalError for code such as:
//
//   function f(v):           f still captures x
//     x += v
//   function g(v, x):        g does not use its extra parameter x
//     v = 0
//
// It also refuses a nested function, a top-level function as an extra parameter, and a call with too few or
// too many arguments.

#include <set>
#include <string>

#include "framework/base/error.h"
#include "framework/compile/passes.h"
#include "framework/ir/functions.h"
#include "framework/ir/visit.h"

namespace graft::compile {
namespace {

using namespace ir;

class LiftedChecker {
 public:
  explicit LiftedChecker(const Program& program) : nodes_(program.nodes) {
    for (const Statement& statement : program.code) {
      if (const auto* function = statement.as<Function>()) top_level_[function->name] = function;
    }
  }

  void check(const Function& function) const {
    const NodeId name = function.name;
    if (find_top_level(name) != &function) fail(name, "is still nested");
    std::set<NodeId> named;
    iter(function.body, [&](const NodeId& node) { named.insert(node); });
    const std::set<NodeId> bound = bound_nodes(function);
    for (const NodeId node : named) {
      if (!bound.contains(node) && !top_level_.contains(node))
        fail(name, "still captures " + name_of(nodes_, node));
    }
    for (const NodeId extra : extra_parameters_of(function)) {
      if (top_level_.contains(extra)) fail(name, "takes the top-level function " + name_of(nodes_, extra));
      if (!named.contains(extra)) fail(name, "does not use its extra parameter " + name_of(nodes_, extra));
    }
  }

  void check(const Call& call) const {
    const Function* callee = find_top_level(call.callee);
    if (callee == nullptr) return;  // It is a parameter.
    if (callee->parameters.size() != call.arguments.size())
      fail(call.callee, "gets the wrong number of arguments");
  }

 private:
  const Function* find_top_level(NodeId name) const {
    const auto found = top_level_.find(name);
    return found == top_level_.end() ? nullptr : found->second;
  }

  [[noreturn]] void fail(NodeId function, const std::string& fault) const {
    throw InternalError(text("after lifting, ", name_of(nodes_, function), ' ', fault));
  }

  const Nodes& nodes_;
  Functions top_level_;
};

}  // namespace

void check_lifted(const Program& program) {
  const LiftedChecker checker(program);
  iter(program.code, [&](const Function& function) { checker.check(function); });
  iter(program.code, [&](const Call& call) { checker.check(call); });
}

}  // namespace graft::compile
