#include <map>

#include "framework/compile/passes.h"
#include "framework/ir/visit.h"

namespace graft::compile {

using namespace ir;

void link_origins(Program& program) {
  Nodes& nodes = program.nodes;
  std::map<NodeId, const Function*> functions;
  iter(program.code, [&](const Function& function) { functions[function.name] = &function; });
  const auto leads_to = [&](NodeId from, NodeId goal) {
    while (from != NodeId::none && from != goal) from = nodes[from].origin.from;
    return from == goal;
  };
  iter(program.code, [&](const Call& call) {
    const auto callee = functions.find(call.callee);
    for (size_t i = 0; callee != functions.end() && i < call.arguments.size(); ++i) {
      const NodeId parameter = callee->second->parameters[i];
      const NodeId argument = call.arguments[i].node;
      Origin& origin = nodes[parameter].origin;
      const bool is_linked = origin.role.empty() && origin.from != NodeId::none;
      // A recursive call may pass on something that is named after this very parameter.
      if (is_linked || leads_to(argument, parameter)) continue;
      origin = {.name = origin.name, .from = argument, .where = nodes[argument].origin.where};
    }
  });
}

}  // namespace graft::compile
