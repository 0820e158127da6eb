#include "framework/runtime/stage_cache.h"

#include <map>

#include "framework/cpu/onednn/stages.h"
#include "framework/cpu/vector/tile_stage.h"
#include "framework/cpu/x64/machine_code_stage.h"
#include "framework/ir/printer.h"
#include "framework/ir/visit.h"
#include "framework/runtime/sanitizer.h"
#include "framework/runtime/threads.h"

namespace graft::runtime {
namespace {

std::unique_ptr<Stage> make_vector_stage(TileProgram program, const Slicing& slicing) {
  std::unique_ptr<Stage> stage = make_machine_code_stage(program, slicing);
  // A sanitizer can watch machine code being made, but not being run.
  return stage != nullptr && !is_sanitized ? std::move(stage) : make_tile_stage(std::move(program));
}

}  // namespace

StageCache::Entry StageCache::get(Nest nest, const ir::Nodes& nodes, const std::set<ir::NodeId>& unstored,
                                  const Slicing& slicing) {
  std::vector<ir::NodeId> operands;
  std::string key = ir::structure_of({nest.begin(), nest.end()}, nodes, operands);
  for (const ir::NodeId operand : operands) key += unstored.contains(operand) ? 'r' : 'm';
  const ir::Engine engine = nest.front().engine;
  key += text(join(slicing.counts, ","), ' ', slicing.library_threads, ' ', slicing.adds_to_target);

  std::unique_ptr<Stage>& stage = stages_[key];
  if (stage != nullptr) return {stage.get(), std::move(operands)};

  ir::Nodes own_nodes;
  std::map<ir::NodeId, ir::NodeId> own_ids;
  std::set<ir::NodeId> own_unstored;
  for (const ir::NodeId operand : operands) {
    own_ids[operand] = own_nodes.add(nodes[operand]);
    if (unstored.contains(operand)) own_unstored.insert(own_ids[operand]);
  }
  for (ir::Assignment& assignment : nest) ir::map(assignment, [&](ir::NodeId& id) { id = own_ids.at(id); });

  const LibraryThreads threads(slicing.library_threads);  // A primitive is made for one number of threads.
  stage = engine == ir::Engine::vector
              ? make_vector_stage(build_tile_program(nest, own_nodes, own_unstored), slicing)
          : engine == ir::Engine::matmul ? make_matmul_stage(nest.front(), slicing)
                                         : make_convolution_stage(nest.front(), slicing);
  return {stage.get(), std::move(operands)};
}

}  // namespace graft::runtime
