#include "framework/ir/assignment.h"
#include "framework/ir/hazards.h"
#include "framework/ir/straight_runs.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// A reduction does not wait: its result is smaller than what it would keep in memory meanwhile.
bool waits_for_consumer(const Assignment& assignment, const Nodes& nodes) {
  const Node& target = nodes[assignment.target.node];
  return target.embedded && target.storage == Storage::temporary && assignment.engine == Engine::vector &&
         product(assignment.space) <= target.elements();
}

void embed_run(Code& run, const Nodes& nodes, Code& out) {
  Hazards hazards;
  std::vector<std::vector<size_t>> follows(run.size());
  std::vector<bool> is_placed(run.size());
  const auto place = [&](size_t root) {
    std::vector<size_t> members{root};
    is_placed[root] = true;
    for (size_t next = 0; next < members.size(); ++next) {
      for (const size_t earlier : follows[members[next]]) {
        if (!is_placed[earlier]) members.push_back(earlier);
        is_placed[earlier] = true;
      }
    }
    std::ranges::sort(members);
    Block block{.name = name_of(nodes, std::get<Assignment>(run[root]).target.node)};
    for (const size_t member : members) block.body.push_back(std::move(run[member]));
    out.emplace_back(std::move(block));
  };
  for (size_t i = 0; i < run.size(); ++i) {
    const auto& assignment = std::get<Assignment>(run[i]);
    follows[i] = hazards.before(assignment);
    hazards.add(assignment, i);
    if (!waits_for_consumer(assignment, nodes)) place(i);
  }
  for (size_t i = 0; i < run.size(); ++i) {
    if (!is_placed[i]) place(i);
  }
}

}  // namespace

void embed(Program& program) {
  rewrite_straight_runs(program.code, [&](Code& run, Code& out) { embed_run(run, program.nodes, out); });
}

}  // namespace graft::scheduler
