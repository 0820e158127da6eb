// A loop's time comes from its instructions and from its traffic with memory, which mostly overlap. All
// figures are for a core of about 3 GHz.

#include "framework/schedule/loop_times.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/ir/assignment.h"
#include "framework/ir/marked_load.h"
#include "framework/ir/visit.h"

namespace graft::scheduler::cost {
namespace {

constexpr double cycles_per_microsecond = 3000;

// Cycles for each vector.
constexpr double light_cycles = 0.4;
constexpr double heavy_cycles = 8;
constexpr double random_cycles = 20;
// For each element that is not next to the last one, and so is moved by itself.
constexpr double strided_cycles = 1.5;
// To start the innermost loop again, and to look up where a row of a table lies.
constexpr double row_cycles = 4;
constexpr double lookup_cycles = 40;

// One core's bytes in a microsecond, from its own caches and from beyond them. For one core, a shared cache
// is hardly quicker than memory.
constexpr double near_bandwidth = 60e3;
constexpr double mixed_bandwidth = 25e3;
constexpr double far_bandwidth = 15e3;

// Of the shorter of the two times, this much does not hide behind the other.
constexpr double not_overlapped = 0.25;

double operation_cycles(const ir::Expr& expr) {
  if (expr.is_constant() || expr.is_load()) return 0;
  if (expr.op == ir::Op::random) return random_cycles;
  return ir::op_info(expr.op).cost == ir::OpCost::heavy ? heavy_cycles : light_cycles;
}

// For one vector. What an assignment computes twice counts once, as it does in the generated code.
double arithmetic_cycles(const ir::Assignment& assignment) {
  double cycles = 0;
  std::vector<const ir::Expr*> known;
  ir::iter(assignment.value, [&](const ir::Expr& expr) {
    if (std::ranges::any_of(known, [&](const ir::Expr* each) { return *each == expr; })) return;
    known.push_back(&expr);
    cycles += operation_cycles(expr);
  });
  return cycles;
}

// The time of a loop's instructions, if all its data were at hand.
double computing_microseconds(const runtime::StageSchedule& loop, const ir::Extents& space,
                              const Machine& machine) {
  const size_t innermost = space.size() - 1;
  const int64_t rows = ir::product(space) / space[innermost];
  const auto columns = static_cast<double>(space[innermost]);
  const auto vectors = static_cast<double>(divide_up(space[innermost], machine.vector_lanes));
  double cycles = row_cycles;
  for (const ir::Assignment& assignment : loop.nest) {
    cycles += vectors * arithmetic_cycles(assignment);
    ir::iter(assignment, [&](const ir::Access& access) {
      if (loop.unstored.contains(access.node)) return;
      const bool is_strided = std::abs(ir::stride_along(access, innermost)) > 1;
      cycles += is_strided ? columns * strided_cycles : vectors * light_cycles;
      if (ir::gathers(access)) cycles += lookup_cycles;
    });
  }
  return static_cast<double>(rows) * cycles / cycles_per_microsecond;
}

// A batch marks few rows of such a table, and the others are not fetched.
std::set<ir::NodeId> marked_tables(const runtime::Nest& nest) {
  std::set<ir::NodeId> tables;
  for (const ir::Assignment& assignment : nest) {
    ir::iter(assignment.value, [&](const ir::Expr& expr) {
      if (!ir::is_marked_load(expr) || assignment.space.size() != 2) return;
      const bool is_for_whole_rows = !ir::depends_on(expr.condition().access, 1);
      if (is_for_whole_rows && ir::is_worth_marking(assignment.space[0], assignment.space[1]))
        tables.insert(expr.if_true().access.node);
    });
  }
  return tables;
}

}  // namespace

int64_t l2_bytes(const Machine& machine) {
  constexpr int64_t usual = int64_t{512} * 1024;
  return machine.caches.l2_bytes > 0 ? machine.caches.l2_bytes : usual;
}

double far_microseconds(int64_t bytes) { return static_cast<double>(bytes) / far_bandwidth; }

double LoopTimer::microseconds(const runtime::StageSchedule& loop, const ir::Extents& space) const {
  const double computing = computing_microseconds(loop, space, machine_);
  const double moving = moving_microseconds(loop, space);
  return std::max(computing, moving) + not_overlapped * std::min(computing, moving);
}

void LoopTimer::pass(const runtime::StageSchedule& stage) {
  for (const ir::Assignment& assignment : stage.nest)
    ir::iter(assignment, [&](const ir::NodeId& node) { touched_.insert(node); });
}

double LoopTimer::moving_microseconds(const runtime::StageSchedule& loop, const ir::Extents& space) const {
  const std::set<ir::NodeId> skipped = marked_tables(loop.nest);
  std::map<ir::NodeId, std::map<int64_t, int64_t>> elements_by_start;
  for (const ir::Assignment& assignment : loop.nest) {
    ir::iter(assignment, [&](const ir::Access& access) {
      if (loop.unstored.contains(access.node) || skipped.contains(access.node)) return;
      int64_t& elements = elements_by_start[access.node][ir::address(access).offset];
      elements = std::max(elements, ir::points_used(access, space));
    });
  }
  double time = 0;
  for (const auto& [node, parts] : elements_by_start) {
    int64_t elements = 0;
    for (const auto& [start, count] : parts) elements += count;
    const int64_t bytes = std::min(elements * size_of(nodes_[node].type), nodes_[node].bytes());
    time += static_cast<double>(bytes) / bandwidth(node, bytes);
  }
  return time;
}

// What other kernels have left counts only if the whole node is small. So many threads get no credit for
// having many caches.
double LoopTimer::bandwidth(ir::NodeId node, int64_t bytes_in_slice) const {
  const bool is_slices_own = touched_.contains(node) || section_.locals.contains(node);
  const int64_t bytes = is_slices_own ? bytes_in_slice : nodes_[node].bytes();
  // The cache holds several nodes. Of one that would just fit alone, a part is still there.
  constexpr int64_t nodes_in_cache = 3;
  if (bytes * nodes_in_cache <= l2_bytes(machine_)) return near_bandwidth;
  return bytes <= l2_bytes(machine_) ? mixed_bandwidth : far_bandwidth;
}

}  // namespace graft::scheduler::cost
