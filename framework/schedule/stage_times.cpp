#include "framework/schedule/stage_times.h"

#include <algorithm>
#include <optional>

#include "framework/ir/matmul.h"
#include "framework/ir/visit.h"
#include "framework/schedule/attention_cost.h"
#include "framework/schedule/convolution_cuts.h"
#include "framework/schedule/estimates.h"
#include "framework/schedule/loop_times.h"
#include "framework/schedule/tasks.h"

namespace graft::scheduler::cost {
namespace {

// To find a stage's operands and enter its code.
constexpr double call_microseconds = 0.08;

// Library calls are estimated for vectors of 16 lanes. This part of their time is arithmetic, which takes
// longer with fewer.
double library_slowdown(const Machine& machine) {
  constexpr double arithmetic = 0.65;
  constexpr double estimated_lanes = 16;
  return 1 - arithmetic + arithmetic * estimated_lanes / machine.vector_lanes;
}

// A single product reads a small B as it lies, so that each slice leaves it in the cache for the next.
bool keeps_b_in_cache(const ir::Matmul& matmul, const Machine& machine) {
  const int64_t b_bytes = room_for_b(matmul) * size_of(ElementType::f32);
  return !matmul.is_batched() && is_b_ready(matmul) && b_bytes <= l2_bytes(machine);
}

double slice_microseconds(const ir::Matmul& matmul, int64_t rows, const Machine& machine) {
  return product_microseconds(rows, matmul.n.extent, matmul.k.extent, precision_of(matmul),
                              keeps_b_in_cache(matmul, machine) ? FactorB::in_cache : FactorB::fetched);
}

// What a thread's first slice takes longer than the others. Many threads may have no other.
double first_fetch_microseconds(const ir::Assignment& call, const Machine& machine) {
  const std::optional<ir::Matmul> matmul = ir::as_matmul(call);
  if (!matmul || !keeps_b_in_cache(*matmul, machine)) return 0;
  const auto time_for_b = [&](FactorB b) {
    return product_microseconds(/*rows=*/0, matmul->n.extent, matmul->k.extent, precision_of(*matmul), b);
  };
  return time_for_b(FactorB::fetched) - time_for_b(FactorB::in_cache);
}

double library_microseconds(const runtime::StageSchedule& stage, int64_t rows, const Machine& machine) {
  const ir::Assignment& call = stage.nest.front();
  if (const auto convolution = ConvolutionCuts::of(call)) return convolution->microseconds(rows);
  const std::optional<ir::Matmul> matmul = ir::as_matmul(call);
  if (matmul && !matmul->is_batched()) return slice_microseconds(*matmul, rows, machine);
  const double whole = matmul ? matmul_microseconds(call) : estimated_microseconds(call);
  const double part = static_cast<double>(rows) / static_cast<double>(call.space[0]);
  const int threads = stage.slicing.library_threads;
  return part * whole * (threads > 1 ? own_threads_slowdown / threads : 1);
}

double tasks_microseconds(const runtime::StageSchedule& call, const runtime::Share& share,
                          const Machine& machine) {
  const bool is_attention = call.nest.front().engine == ir::Engine::attention;
  const Tasks tasks = is_attention
                          ? AttentionCost({call.nest.begin(), call.nest.end()}).tasks(call.slicing.tasks)
                          : tasks_of(call.nest.front(), call.slicing.task_threads);
  const runtime::Slice range{.begin = share.first_slice, .count = share.end_slice - share.first_slice};
  return call_microseconds + library_slowdown(machine) * tasks.microseconds(range);
}

// Adds each stage's time for some slices of this many rows.
void add_slices(std::vector<double>& times, const runtime::SectionSchedule& section, int64_t slices,
                int64_t rows, const ir::Nodes& nodes, const Machine& machine) {
  if (slices == 0 || rows == 0) return;
  LoopTimer loops(section, nodes, machine);
  for (size_t i = 0; i < times.size(); ++i) {
    const runtime::StageSchedule& stage = section.stages[i];
    ir::Extents space = stage.nest.front().space;
    space[0] = space[0] / section.rows * rows;
    if (ir::product(space) == 0) continue;
    const double each = stage.nest.front().engine == ir::Engine::vector
                            ? loops.microseconds(stage, space)
                            : library_slowdown(machine) * library_microseconds(stage, space[0], machine);
    times[i] += static_cast<double>(slices) * (call_microseconds + each);
    loops.pass(stage);
  }
}

}  // namespace

std::vector<double> stage_times(const runtime::SectionSchedule& section, const runtime::Share& share,
                                bool is_repeated, const ir::Nodes& nodes, const Machine& machine) {
  std::vector<double> times(section.stages.size());
  const int64_t end_row = std::min(share.end_slice * section.slice_rows, section.rows);
  const int64_t rows = end_row - share.first_slice * section.slice_rows;
  if (section.tasks > 0) {
    times.front() = tasks_microseconds(section.stages.front(), share, machine);
  } else {
    add_slices(times, section, rows / section.slice_rows, section.slice_rows, nodes, machine);
    add_slices(times, section, 1, rows % section.slice_rows, nodes, machine);
    for (size_t i = 0; i < times.size() && !is_repeated; ++i)
      times[i] += first_fetch_microseconds(section.stages[i].nest.front(), machine);
  }

  // The thread clears its partials first.
  for (const runtime::Partial& partial : section.partials) times.front() += far_microseconds(partial.bytes());
  return times;
}

}  // namespace graft::scheduler::cost
