// Lets names cross calls: each parameter takes its origin from the argument of the first call. Only what
// plans, dumps and errors say changes. What a function derives from a parameter is then named after the
// argument:
//
//   function f(unnamed):              function f(logits):
//     unnamed.sum =+ unnamed    =>      logits.sum =+ logits
//   f(logits)                         f(logits)
//
// A parameter that has a name keeps it, and gains the argument's place in the source.
//
// Needs: no lazy code.

#include "framework/compile/passes.h"
#include "framework/ir/functions.h"
#include "framework/ir/visit.h"

namespace graft::compile {
namespace {

using namespace ir;

bool is_named_after(NodeId node, NodeId ancestor, const Nodes& nodes) {
  while (node != NodeId::none && node != ancestor) node = nodes[node].origin.from;
  return node == ancestor;
}

void link_parameter(NodeId parameter, NodeId argument, Nodes& nodes) {
  Origin& origin = nodes[parameter].origin;
  const bool is_linked = origin.role.empty() && origin.from != NodeId::none;
  if (is_linked) return;
  // A recursive call may pass on something that is named after this very parameter.
  if (is_named_after(argument, parameter, nodes)) return;
  origin = {.name = origin.name, .from = argument, .where = nodes[argument].origin.where};
}

}  // namespace

void link_origins(Program& program) {
  const Functions functions = functions_in(program.code);
  iter(program.code, [&](const Call& call) {
    const auto callee = functions.find(call.callee);
    if (callee == functions.end()) return;  // It is a parameter.
    for (size_t i = 0; i < call.arguments.size(); ++i)
      link_parameter(callee->second->parameters[i], call.arguments[i].node, program.nodes);
  });
}

}  // namespace graft::compile
