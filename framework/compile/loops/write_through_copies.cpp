// Computes a value where a loop would copy it to. What a round hands to the next is often a matmul's result,
// and its copy would be a stage, or even a kernel, of its own.
//
//   for t:                             for t:
//     g = ... relay ...        =>        g = ... relay ...
//     next =+ g * w                      relay =+ g * w
//     relay = next
//
// Needs: flat code. It takes loops at the top level whose bodies hold only assignments. Nothing else may read
// `next`, and nothing may use `relay` while `next` is being written.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

#include "framework/compile/copy_view.h"
#include "framework/compile/loops/plain_loops.h"
#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

// The node that the copy at this position reads, if the copy's target could take its place.
std::optional<NodeId> needless_source(const Code& body, size_t position, const Uses& inside,
                                      const Uses& everywhere, const Nodes& nodes) {
  const auto& copy = std::get<Assignment>(body[position]);
  if (!copy.value.is_load()) return std::nullopt;
  const std::optional<CopyView> view = CopyView::of(copy, nodes);
  if (!view || !view->is_alias(nodes)) return std::nullopt;

  const NodeId source = copy.value.access.node;
  if (nodes[source].type != nodes[copy.target.node].type) return std::nullopt;
  const std::span<const Use> uses = inside.of(source);
  if (nodes[source].storage != Storage::temporary || uses.size() != everywhere.count(source))
    return std::nullopt;
  if (uses.back().position != position || !std::ranges::all_of(uses.first(uses.size() - 1), &Use::writes))
    return std::nullopt;
  const size_t first = uses.front().position;
  if (first == position || !overwrites_target(std::get<Assignment>(body[first]), nodes)) return std::nullopt;

  const auto is_meanwhile = [&](const Use& use) { return use.position >= first && use.position < position; };
  if (std::ranges::any_of(inside.of(copy.target.node), is_meanwhile)) return std::nullopt;
  return source;
}

void write_through(Code& body, const Uses& everywhere, const Nodes& nodes) {
  Uses inside(body);
  for (size_t position = body.size(); position-- > 0;) {
    const std::optional<NodeId> source = needless_source(body, position, inside, everywhere, nodes);
    if (!source) continue;
    const NodeId target = std::get<Assignment>(body[position]).target.node;
    for (const Use& use : inside.of(*source)) std::get<Assignment>(body[use.position]).target.node = target;
    body.erase(body.begin() + static_cast<ptrdiff_t>(position));
    inside = Uses(body);
  }
}

}  // namespace

void write_through_copies(Program& program) {
  if (std::ranges::none_of(program.code, is_loop_of_assignments)) return;
  const Uses everywhere(program.code);
  for (Statement& statement : program.code) {
    if (is_loop_of_assignments(statement))
      write_through(std::get<Loop>(statement).body, everywhere, program.nodes);
  }
}

}  // namespace graft::compile
