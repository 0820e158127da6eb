#include <algorithm>
#include <set>

#include "framework/ir/assignment.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// A call may write whatever its function captures, or exchange something itself.
bool must_stay_before(const Statement& statement, const std::set<NodeId>& sources, NodeId bucket) {
  bool stays = false;
  iter(
      statement,
      Match{[&](const Assignment& assignment) { stays |= sources.contains(assignment.target.node); },
            [&](const NodeId& node) { stays |= node == bucket; }, [&](const Call& /*call*/) { stays = true; },
            [&](const Exchange& /*exchange*/) { stays = true; }});
  return stays;
}

void hoist(Code& code, Code::iterator start, NodeId bucket) {
  std::set<NodeId> sources;
  auto filling = start;
  for (; filling != code.begin(); --filling) {
    const auto* assignment = std::prev(filling)->as<Assignment>();
    if (assignment == nullptr || assignment->target.node != bucket) break;
    for_each_read(*assignment, [&](const Access& read) { sources.insert(read.node); });
  }
  auto earliest = filling;
  while (earliest != code.begin() && !must_stay_before(*std::prev(earliest), sources, bucket)) --earliest;
  std::rotate(earliest, filling, std::next(start));
}

}  // namespace

void start_sums_early(Program& program) {
  map(program.code, [](Code& code) {
    for (auto statement = code.begin(); statement != code.end(); ++statement) {
      const auto* exchange = statement->as<Exchange>();
      if (exchange != nullptr && exchange->kind == Exchange::Kind::start_sum)
        hoist(code, statement, exchange->buffer);
    }
  });
}

}  // namespace graft::scheduler
