#include "framework/runtime/stage_cache.h"

#include <map>

#include "framework/ir/printer.h"
#include "framework/ir/visit.h"

namespace graft::runtime {

StageCache::Entry StageCache::get(Nest nest, const ir::Nodes& nodes, const std::set<ir::NodeId>& unstored,
                                  const Slicing& slicing) {
  std::vector<ir::NodeId> operands;
  std::string key = ir::structure_of({nest.begin(), nest.end()}, nodes, operands);
  for (const ir::NodeId operand : operands) key += unstored.contains(operand) ? 'r' : 'm';
  key += text(join(slicing.counts, ","), ' ', slicing.library_threads, ' ', slicing.adds_to_target);

  std::unique_ptr<Stage>& stage = stages_[key];
  if (stage != nullptr) return {stage.get(), std::move(operands)};

  StageCode code{.assignments = std::move(nest)};
  std::map<ir::NodeId, ir::NodeId> own_ids;
  for (const ir::NodeId operand : operands) {
    own_ids[operand] = code.nodes.add(nodes[operand]);
    if (unstored.contains(operand)) code.unstored.insert(own_ids[operand]);
  }
  for (ir::Assignment& assignment : code.assignments)
    ir::map(assignment, [&](ir::NodeId& id) { id = own_ids.at(id); });
  stage = backend_.make_stage(code, slicing);
  return {stage.get(), std::move(operands)};
}

}  // namespace graft::runtime
