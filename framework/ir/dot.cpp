#include <set>

#include "framework/ir/assignment.h"
#include "framework/ir/printer.h"

namespace graft::ir {
namespace {

std::string escaped(std::string_view label) {
  std::string result = "\"";
  for (const char letter : label) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + '"';
}

std::string vertex(NodeId id) { return text('n', static_cast<int32_t>(id)); }

}  // namespace

std::string to_dot(const Program& program) {
  const Nodes& nodes = program.nodes;
  std::set<std::pair<NodeId, NodeId>> edges;
  std::set<NodeId> drawn;
  std::string lines = "digraph graft {\n  node [shape=box, style=rounded];\n";
  const auto draw = [&](NodeId id) {
    if (!drawn.insert(id).second) return;
    const std::string label = text(name_of(nodes, id), " [", join(nodes[id].dims, ","), ']');
    const bool is_kept = nodes[id].storage != Storage::temporary;
    lines += text("  ", vertex(id), " [label=", escaped(label), is_kept ? ", style=\"rounded,filled\"" : "",
                  "];\n");
  };
  iter(program.code, [&](const Function& function) {
    if (!function.is_kernel) return;
    lines += text("  subgraph cluster_", vertex(function.name), " {\n");
    iter(function.body, [&](const Assignment& assignment) {
      if (nodes[assignment.target.node].storage != Storage::persistent) draw(assignment.target.node);
    });
    lines += "  }\n";
  });
  iter(program.code,
       Match{[&](const Assignment& assignment) {
               draw(assignment.target.node);
               for_each_read(assignment,
                             [&](const Access& read) { edges.emplace(read.node, assignment.target.node); });
             },
             [&](const Exchange& exchange) { edges.emplace(exchange.source, exchange.buffer); }});
  for (const auto& [from, to] : edges) {
    draw(from);
    draw(to);
    lines += text("  ", vertex(from), " -> ", vertex(to), ";\n");
  }
  return lines + "}\n";
}

}  // namespace graft::ir
