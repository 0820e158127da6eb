#include "ops/detail/runs.h"

#include <utility>

#include "ops/detail/axes.h"

namespace graft::detail {
namespace {

// The elements that lie in one run of each axis.
struct CopiedBlock {
  Indices source;
  Indices destination;
};

std::vector<CopiedBlock> cut_along(const std::vector<CopiedBlock>& blocks, size_t axis, const Runs& runs) {
  std::vector<CopiedBlock> parts;
  Size filled = 0;
  for (const Run& run : runs) {
    if (run.length == 0) continue;
    const Index offset = iterate(run.length);
    for (CopiedBlock part : blocks) {
      part.source[axis] = run.step == 0 ? Index(run.start) : Index(run.start) + run.step * offset;
      part.destination[axis] = offset + filled;
      parts.push_back(std::move(part));
    }
    filled = filled + run.length;
  }
  return parts;
}

}  // namespace

Tensor join_runs(const OpCall& call, const Tensor& t, const std::map<size_t, Runs>& runs_of_axes) {
  const Indices element = iterate(t.sizes());
  std::vector<CopiedBlock> blocks{{.source = element, .destination = element}};
  Row axes = t.shape().axes();
  for (const auto& [axis, runs] : runs_of_axes) {
    blocks = cut_along(blocks, axis, runs);
    axes[axis].size = 0;
    for (const Run& run : runs) axes[axis].size = axes[axis].size + run.length;
  }
  const auto forward = [&](const Slots& s) {
    for (const auto& [source, destination] : blocks) s.v.at(destination) = s.v1.at(source);
  };
  const auto backprop = [&](const Slots& s) {
    for (const auto& [source, destination] : blocks) s.g1.at(source) += s.g.at(destination);
  };
  return call.rearrange(
      {.shape = with_axes(t.shape(), axes), .type = t.type(), .forward = forward, .backprop = backprop});
}

}  // namespace graft::detail
