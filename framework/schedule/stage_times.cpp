#include "framework/schedule/stage_times.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>

#include "framework/base/rounding.h"
#include "framework/ir/assignment.h"
#include "framework/ir/matmul.h"
#include "framework/ir/visit.h"
#include "framework/schedule/convolution_cuts.h"
#include "framework/schedule/estimates.h"
#include "framework/schedule/tasks.h"

namespace graft::scheduler::cost {
namespace {

// All figures are for a core of about 3 GHz.
constexpr double cycles_per_microsecond = 3000;
// To find a stage's operands and enter its code.
constexpr double call_microseconds = 0.08;

// Cycles of vector code, for each vector.
constexpr double light_cycles = 0.4;
constexpr double heavy_cycles = 10;
constexpr double random_cycles = 20;
// For each element that is not next to the last one, and so is moved by itself.
constexpr double strided_cycles = 1.5;
// To start the innermost loop again, and to look up where a row of a table lies.
constexpr double row_cycles = 4;
constexpr double lookup_cycles = 40;

// One core's bytes in a microsecond, from its own caches and from beyond them. For one core, a shared cache
// is hardly quicker than memory.
constexpr double near_bandwidth = 60e3;
constexpr double far_bandwidth = 12e3;
constexpr int64_t usual_l2_bytes = int64_t{512} * 1024;

// Library calls are estimated for vectors of 16 lanes. This part of their time is arithmetic, which takes
// longer with fewer.
double library_slowdown(const Machine& machine) {
  constexpr double arithmetic = 0.8;
  constexpr double estimated_lanes = 16;
  return 1 - arithmetic + arithmetic * estimated_lanes / machine.vector_lanes;
}

double library_microseconds(const ir::Assignment& call, int64_t rows, int threads) {
  if (const auto convolution = ConvolutionCuts::of(call)) return convolution->microseconds(rows);
  const double part = static_cast<double>(rows) / static_cast<double>(call.space[0]) / threads;
  const std::optional<ir::Matmul> matmul = ir::as_matmul(call);
  if (!matmul) return part * estimated_microseconds(call);
  const int64_t columns = matmul->n.extent;
  const int64_t depth = matmul->k.extent;
  if (!matmul->is_batched()) return product_microseconds(rows, columns, depth) / threads;
  const int64_t matrices = ir::product(call.space) / (matmul->m.extent * columns * depth);
  return part * static_cast<double>(matrices) * product_microseconds(matmul->m.extent, columns, depth);
}

double tasks_microseconds(const runtime::StageSchedule& call, const runtime::Share& share,
                          const Machine& machine) {
  const Tasks tasks = tasks_of(call.nest.front(), call.slicing.task_threads);
  const runtime::Slice range{.begin = share.first_slice, .count = share.end_slice - share.first_slice};
  return call_microseconds + library_slowdown(machine) * tasks.microseconds(range);
}

double operation_cycles(const ir::Expr& expr) {
  if (expr.is_constant() || expr.is_load()) return 0;
  if (expr.op == ir::Op::random) return random_cycles;
  return ir::op_info(expr.op).cost == ir::OpCost::heavy ? heavy_cycles : light_cycles;
}

// The time of a loop's instructions, if all its data were at hand.
double computing_microseconds(const runtime::Nest& nest, const ir::Extents& space, const Machine& machine) {
  const size_t innermost = space.size() - 1;
  const int64_t rows = ir::product(space) / space[innermost];
  const auto columns = static_cast<double>(space[innermost]);
  const auto vectors = static_cast<double>(divide_up(space[innermost], machine.vector_lanes));
  double cycles = row_cycles;
  for (const ir::Assignment& assignment : nest) {
    ir::iter(assignment.value, [&](const ir::Expr& expr) { cycles += vectors * operation_cycles(expr); });
    ir::iter(assignment, [&](const ir::Access& access) {
      const bool is_strided = std::abs(ir::stride_along(access, innermost)) > 1;
      cycles += is_strided ? columns * strided_cycles : vectors * light_cycles;
      if (ir::gathers(access)) cycles += lookup_cycles;
    });
  }
  return static_cast<double>(rows) * cycles / cycles_per_microsecond;
}

// Takes one slice through a section's stages, and follows what it leaves in the core's caches.
class SliceTimer {
 public:
  SliceTimer(const runtime::SectionSchedule& section, int64_t rows, const ir::Nodes& nodes,
             const Machine& machine)
      : section_(section),
        rows_(rows),
        nodes_(nodes),
        machine_(machine),
        l2_bytes_(machine.caches.l2_bytes > 0 ? machine.caches.l2_bytes : usual_l2_bytes) {}

  // To be called for each stage in turn.
  double microseconds(const runtime::StageSchedule& stage) {
    const ir::Assignment& first = stage.nest.front();
    ir::Extents space = first.space;
    space[0] = space[0] / section_.rows * rows_;
    if (ir::product(space) == 0) return call_microseconds;

    const double moving = moving_microseconds(stage, space);
    if (first.engine == ir::Engine::vector)
      return call_microseconds + moving + computing_microseconds(stage.nest, space, machine_);
    // A library call's estimate has its own allowance for fetching its operands.
    return call_microseconds +
           library_slowdown(machine_) * library_microseconds(first, space[0], stage.slicing.library_threads);
  }

 private:
  double moving_microseconds(const runtime::StageSchedule& stage, const ir::Extents& space) {
    std::map<ir::NodeId, int64_t> elements;
    for (const ir::Assignment& assignment : stage.nest) {
      ir::iter(assignment, [&](const ir::Access& access) {
        if (stage.unstored.contains(access.node)) return;
        const int64_t used = std::min(ir::points_used(access, space), nodes_[access.node].elements());
        elements[access.node] = std::max(elements[access.node], used);
      });
    }
    double time = 0;
    for (const auto& [node, count] : elements) {
      const int64_t bytes = count * size_of(nodes_[node].type);
      time += static_cast<double>(bytes) / (is_near(node, bytes) ? near_bandwidth : far_bandwidth);
      touched_.insert(node);
    }
    return time;
  }

  // What other kernels have left counts only if the whole node is small. So many threads get no credit for
  // having many caches.
  bool is_near(ir::NodeId node, int64_t bytes_in_slice) const {
    // Several nodes share the cache.
    const int64_t room = l2_bytes_ / 3;
    const bool is_slices_own = touched_.contains(node) || section_.locals.contains(node);
    return (is_slices_own ? bytes_in_slice : nodes_[node].bytes()) <= room;
  }

  const runtime::SectionSchedule& section_;
  int64_t rows_;
  const ir::Nodes& nodes_;
  const Machine& machine_;
  int64_t l2_bytes_;
  std::set<ir::NodeId> touched_;
};

}  // namespace

std::vector<double> stage_times(const runtime::SectionSchedule& section, const runtime::Share& share,
                                const ir::Nodes& nodes, const Machine& machine) {
  std::vector<double> times(section.stages.size());
  const auto add_slices = [&](int64_t slices, int64_t rows) {
    if (slices == 0 || rows == 0) return;
    SliceTimer timer(section, rows, nodes, machine);
    for (size_t i = 0; i < times.size(); ++i)
      times[i] += static_cast<double>(slices) * timer.microseconds(section.stages[i]);
  };
  const int64_t end_row = std::min(share.end_slice * section.slice_rows, section.rows);
  const int64_t rows = end_row - share.first_slice * section.slice_rows;
  if (section.tasks > 0) {
    times.front() = tasks_microseconds(section.stages.front(), share, machine);
  } else {
    add_slices(rows / section.slice_rows, section.slice_rows);
    add_slices(1, rows % section.slice_rows);
  }

  // The thread clears its partials first.
  for (const runtime::Partial& partial : section.partials)
    times.front() += static_cast<double>(partial.bytes()) / far_bandwidth;
  return times;
}

}  // namespace graft::scheduler::cost
