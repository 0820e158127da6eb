#include "framework/ir/node.h"

#include <functional>
#include <numeric>

namespace graft::ir {
namespace {

bool is_suffix(const std::string& role) { return role.empty() || role.front() == '.'; }

// Operators nest without limit, so an operator's result is named after the nearest name alone.
std::string nearest_name(const Nodes& nodes, NodeId id) {
  while (id != NodeId::none && nodes[id].origin.name.empty()) id = nodes[id].origin.from;
  return id == NodeId::none ? "" : nodes[id].origin.name;
}

}  // namespace

int64_t product(const Extents& extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies{});
}

NodeId add_temporary(Nodes& nodes, NodeId from, std::string role, Extents dims) {
  return nodes.add({.origin = {.role = std::move(role), .from = from, .where = nodes[from].origin.where},
                    .dims = std::move(dims),
                    .type = nodes[from].type,
                    .standing = Standing::embedded,
                    .is_gradient = nodes[from].is_gradient});
}

std::string name_of(const Nodes& nodes, NodeId id) {
  const Origin& origin = nodes[id].origin;
  if (!origin.name.empty()) return origin.name;
  if (!is_suffix(origin.role)) return text(origin.role, '(', nearest_name(nodes, origin.from), ')');
  return (origin.from == NodeId::none ? "unnamed" : name_of(nodes, origin.from)) + origin.role;
}

std::string describe(const Nodes& nodes, NodeId id) {
  const Where& where = nodes[id].origin.where;
  return name_of(nodes, id) + (where.line() == 0 ? "" : text(" (", graft::to_string(where), ')'));
}

}  // namespace graft::ir
