// `to_dot` of printer.h.

#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "framework/base/text.h"
#include "framework/ir/assignment.h"
#include "framework/ir/printer.h"

namespace graft::ir {
namespace {

std::string dot_string(std::string_view label) {
  std::string result = "\"";
  for (const char letter : label) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return result + '"';
}

std::string vertex(NodeId id) { return text('n', static_cast<int32_t>(id)); }

class DotWriter {
 public:
  explicit DotWriter(const Nodes& nodes) : nodes_(nodes) {}

  std::string write(const Code& code) {
    // A vertex belongs to the box in which it is first drawn, so the boxes come first.
    iter(code, [&](const Function& function) {
      if (function.is_kernel) draw_box(function);
    });
    iter(code, [&](const Statement& statement) { note_flow(statement); });
    for (const auto& [from, to] : edges_) {
      draw(from);
      draw(to);
      lines_ += text("  ", vertex(from), " -> ", vertex(to), ";\n");
    }
    return text("digraph graft {\n  node [shape=box, style=rounded];\n", lines_, "}\n");
  }

 private:
  void draw(NodeId id) {
    if (!drawn_.insert(id).second) return;
    const std::string label = text(name_of(nodes_, id), " [", join(nodes_[id].dims, ","), ']');
    const bool is_kept = nodes_[id].storage != Storage::temporary;
    const std::string_view style = is_kept ? ", style=\"rounded,filled\"" : "";
    lines_ += text("  ", vertex(id), " [label=", dot_string(label), style, "];\n");
  }

  void draw_box(const Function& kernel) {
    lines_ += text("  subgraph cluster_", vertex(kernel.name), " {\n");
    iter(kernel.body, [&](const Assignment& assignment) {
      const NodeId target = assignment.target.node;
      if (nodes_[target].storage != Storage::persistent) draw(target);
    });
    lines_ += "  }\n";
  }

  void note_flow(const Statement& statement) {
    if (const auto* assignment = statement.as<Assignment>()) {
      const NodeId target = assignment->target.node;
      draw(target);
      for_each_read(*assignment, [&](const Access& read) { edges_.emplace(read.node, target); });
    } else if (const auto* exchange = statement.as<Exchange>()) {
      edges_.emplace(exchange->source, exchange->buffer);
    }
  }

  const Nodes& nodes_;
  std::set<NodeId> drawn_;
  std::set<std::pair<NodeId, NodeId>> edges_;
  std::string lines_;
};

}  // namespace

std::string to_dot(const Program& program) { return DotWriter(program.nodes).write(program.code); }

}  // namespace graft::ir
