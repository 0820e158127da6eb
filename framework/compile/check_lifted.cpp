#include <map>
#include <set>

#include "framework/base/error.h"
#include "framework/compile/passes.h"
#include "framework/ir/visit.h"

namespace graft::compile {

using namespace ir;

void check_lifted(const Program& program) {
  std::map<NodeId, const Function*> top_level;
  for (const Statement& statement : program.code) {
    if (const auto* function = statement.as<Function>()) top_level[function->name] = function;
  }
  const auto require = [&](bool holds, NodeId function, std::string_view fault, NodeId node = NodeId::none) {
    if (holds) return;
    throw InternalError(text("after lifting, ", name_of(program.nodes, function), ' ', fault,
                             node == NodeId::none ? "" : ' ' + name_of(program.nodes, node)));
  };
  iter(program.code, [&](const Function& function) {
    const NodeId name = function.name;
    require(top_level.contains(name) && top_level[name] == &function, name, "is still nested");
    std::set<NodeId> bound(function.parameters.begin(), function.parameters.end());
    bound.insert(function.locals.begin(), function.locals.end());
    const auto used =
        ir::reduce(function.body, std::set<NodeId>{}, [](std::set<NodeId> nodes, const NodeId& node) {
          nodes.insert(node);
          return nodes;
        });
    for (const NodeId node : used)
      require(bound.contains(node) || top_level.contains(node), name, "still captures", node);
    for (auto extra = function.parameters.end() - static_cast<ptrdiff_t>(function.extra_parameters);
         extra != function.parameters.end(); ++extra) {
      require(!top_level.contains(*extra), name, "takes the top-level function", *extra);
      require(used.contains(*extra), name, "does not use its extra parameter", *extra);
    }
  });
  iter(program.code, [&](const Call& call) {
    const auto callee = top_level.find(call.callee);
    require(callee == top_level.end() || callee->second->parameters.size() == call.arguments.size(),
            call.callee, "gets the wrong number of arguments");
  });
}

}  // namespace graft::compile
