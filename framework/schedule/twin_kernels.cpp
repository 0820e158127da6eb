#include "framework/schedule/twin_kernels.h"

#include <utility>

#include "framework/ir/structure.h"

namespace graft::scheduler {

std::optional<runtime::Twin> TwinFinder::find(const ir::Function& kernel) {
  ir::Outline outline = ir::outline_of(kernel, nodes_);
  const auto [entry, is_new] = by_structure_.try_emplace(std::move(outline.structure));
  Original& original = entry->second;
  if (is_new) {
    original = {.name = kernel.name, .nodes = std::move(outline.nodes)};
    return std::nullopt;
  }
  runtime::Twin twin{.original = original.name};
  for (size_t i = 0; i < original.nodes.size(); ++i) twin.renaming[original.nodes[i]] = outline.nodes[i];
  return twin;
}

}  // namespace graft::scheduler
