#include "framework/ir/functions.h"

#include <unordered_map>
#include <utility>

#include "framework/ir/visit.h"

namespace graft::ir {
namespace {

// In order of first use.
std::vector<NodeId> named_nodes_but(std::set<NodeId> left_out, const Code& code) {
  std::vector<NodeId> named;
  iter(code, [&](const NodeId& node) {
    if (left_out.insert(node).second) named.push_back(node);
  });
  return named;
}

}  // namespace

Functions functions_in(const Code& code) {
  Functions functions;
  iter(code, [&](const Function& function) { functions[function.name] = &function; });
  return functions;
}

std::set<NodeId> bound_nodes(const Function& function) {
  std::set<NodeId> bound(function.parameters.begin(), function.parameters.end());
  bound.insert(function.locals.begin(), function.locals.end());
  return bound;
}

std::vector<NodeId> free_nodes(const Function& function) {
  return named_nodes_but(bound_nodes(function), function.body);
}

void add_extra_parameters(Function& function, std::span<const NodeId> captured) {
  function.parameters.insert(function.parameters.end(), captured.begin(), captured.end());
  function.extra_parameters = captured.size();
}

std::span<const NodeId> extra_parameters_of(const Function& function) {
  return std::span(function.parameters).last(function.extra_parameters);
}

Closure close_function(Function function, const Nodes& nodes) {
  add_extra_parameters(function, free_nodes(function));
  // Only locals are left. The order in which they were declared must not tell two functions apart.
  if (!function.locals.empty())
    function.locals =
        named_nodes_but({function.parameters.begin(), function.parameters.end()}, function.body);

  Closure closure;
  std::unordered_map<NodeId, NodeId> own_ids;
  const auto adopt = [&](NodeId& node, Storage storage) {
    const NodeId own_id = closure.closed.nodes.add(
        {.dims = {nodes[node].elements()}, .type = nodes[node].type, .storage = storage});
    closure.originals.push_back(node);
    own_ids[node] = own_id;
    node = own_id;
  };
  for (NodeId& parameter : function.parameters) adopt(parameter, Storage::argument);
  for (NodeId& local : function.locals) adopt(local, Storage::temporary);
  map(function.body, [&](NodeId& node) { node = own_ids.at(node); });

  closure.closed.function = std::move(function);
  return closure;
}

}  // namespace graft::ir
