#include "framework/runtime/stage_cache.h"

#include <utility>

namespace graft::runtime {

StageCache::Entry StageCache::get(Nest nest, const ir::Nodes& nodes, const std::set<ir::NodeId>& unstored,
                                  const Slicing& slicing) {
  ir::Function function{.locals = {unstored.begin(), unstored.end()}};
  for (ir::Assignment& assignment : nest) function.body.emplace_back(std::move(assignment));
  ir::Closure closure = ir::close_function(std::move(function), nodes);

  auto& [request, stage] =
      *stages_.try_emplace({.function = std::move(closure.closed), .slicing = slicing}).first;
  if (stage == nullptr) stage = backend_.make_stage(request.function, request.slicing);
  return {.stage = stage.get(), .operands = std::move(closure.originals)};
}

}  // namespace graft::runtime
