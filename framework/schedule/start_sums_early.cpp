// Starts each bucket's sum between replicas as soon as its sources are written, so that the messages travel
// while backprop goes on.
//
//   w2.grad = ...                     w2.grad = ...
//   w1.grad = ...             =>      bucket = w2.grad;  start_sum(bucket)
//   bucket = w2.grad                  w1.grad = ...
//   start_sum(bucket)                 finish_sum(bucket)
//   finish_sum(bucket)
//
// Needs: the statements that fill a bucket stand right before its `start_sum`, as `bucket_all_reduces` left
// them. Exchanges keep their order, which all replicas share.

#include <algorithm>
#include <iterator>
#include <set>

#include "framework/ir/assignment.h"
#include "framework/ir/uses.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

bool must_precede_filling(const Statement& statement, NodeId bucket, const std::set<NodeId>& sources) {
  const auto interferes = [&](const Statement& each) {
    // A call may write whatever its function captures, or exchange something itself.
    if (each.as<Call>() != nullptr || each.as<Exchange>() != nullptr) return true;
    return sources.contains(node_written_by(each));
  };
  return any_part(statement, interferes) || mentions(statement, bucket);
}

// Moves the exchange at `start`, and the statements before it that fill its bucket, as far up as they can go.
void move_sum_up(Code& code, Code::iterator start, NodeId bucket) {
  std::set<NodeId> sources;
  auto first_filling = start;
  for (; first_filling != code.begin(); --first_filling) {
    const auto* before = std::prev(first_filling)->as<Assignment>();
    if (before == nullptr || before->target.node != bucket) break;
    for_each_read(*before, [&](const Access& read) { sources.insert(read.node); });
  }
  auto earliest = first_filling;
  while (earliest != code.begin() && !must_precede_filling(*std::prev(earliest), bucket, sources)) --earliest;
  std::rotate(earliest, first_filling, std::next(start));
}

}  // namespace

void start_sums_early(Program& program) {
  map(program.code, [](Code& code) {
    for (auto statement = code.begin(); statement != code.end(); ++statement) {
      const auto* exchange = statement->as<Exchange>();
      if (exchange != nullptr && exchange->kind == Exchange::Kind::start_sum)
        move_sum_up(code, statement, exchange->buffer);
    }
  });
}

}  // namespace graft::scheduler
