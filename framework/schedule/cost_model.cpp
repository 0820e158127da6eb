#include "framework/schedule/cost_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "framework/base/rounding.h"
#include "framework/ir/assignment.h"
#include "framework/ir/convolution.h"
#include "framework/ir/rows.h"
#include "framework/ir/visit.h"
#include "framework/schedule/cache_budgets.h"
#include "framework/schedule/convolution_cuts.h"
#include "framework/schedule/estimates.h"
#include "framework/schedule/slice_sizes.h"
#include "framework/schedule/tasks.h"

namespace graft::scheduler::cost {
namespace {

// A loop over a node that is too large for a core's cache waits for memory, however little it computes.
double waiting_microseconds(const ir::Assignment& assignment, const ir::Nodes& nodes,
                            const Machine& machine) {
  constexpr double per_element = 3e-4;
  const int64_t fits = vector_slice_limit.on(machine);
  if (assignment.engine != ir::Engine::vector || ir::product(assignment.space) <= fits) return 0;
  int64_t most = 0;
  ir::iter(assignment, [&](const ir::Access& access) {
    most = std::max(most, std::min(ir::points_used(access, assignment.space), nodes[access.node].elements()));
  });
  return most <= fits ? 0 : static_cast<double>(most) * per_element;
}

// The part of the rows that the busiest of the threads gets.
double busiest_share(int64_t rows, int64_t threads) {
  return rows == 0 ? 0 : static_cast<double>(divide_up(rows, threads)) / static_cast<double>(rows);
}

// The time with threads, or on one if that is quicker.
double wall_microseconds(const Load& load, const Machine& machine) {
  const int64_t takers = std::min<int64_t>(load.slices(), machine.threads);
  const double forked = fork_microseconds + load.microseconds * busiest_share(load.rows, takers);
  return std::min(load.microseconds, forked);
}

// A cut along another iterator may part a loop from its neighbours, so it must be this much quicker.
constexpr double clear_gain = 1.15;

int64_t max_slices(const ir::Assignment& assignment, const ir::Nodes& nodes, const Machine& machine) {
  if (!ir::writes_own_rows(assignment, nodes) && !uses_partials(assignment, nodes, machine)) return 1;
  return std::max<int64_t>(assignment.space[0] / fewest_rows(assignment, machine), 1);
}

// Even the thinnest slices of the joined section must fit, unless those of one of its parts did not.
bool stays_in_cache(const Load& joined, std::span<const Load> apart, const Machine& machine) {
  const auto thinnest_slice = [](const Load& load) { return load.largest / load.slices(); };
  const Budget& budget = joined.has_library ? library_slice_limit : vector_slice_limit;
  int64_t limit = budget.on(machine);
  // A library call with slices so far beyond the cache, as of logits, would only force them on vector code.
  constexpr int64_t far_beyond = 8;
  const bool is_mixed = joined.has_library && !std::ranges::all_of(apart, &Load::has_library);
  if (is_mixed && thinnest_slice(joined) > far_beyond * limit) return false;
  for (const Load& load : apart) limit = std::max(limit, thinnest_slice(load));
  return thinnest_slice(joined) <= limit;
}

// A section that cannot be cut is a serial stretch among the threads' work, however little each join adds.
bool idles_threads(const Load& joined, std::span<const Load> apart, const Machine& machine) {
  constexpr double longest_serial_stretch = 4 * fork_microseconds;
  constexpr double least_work_for_threads = fork_microseconds / 2;
  if (joined.slices() > 1 || machine.threads == 1) return false;
  const auto has_work_for_threads = [](const Load& load) {
    return load.slices() > 1 && load.microseconds > least_work_for_threads;
  };
  return joined.microseconds > longest_serial_stretch || std::ranges::any_of(apart, has_work_for_threads);
}

// The estimates do not see what a join saves in memory traffic, so it may seem a little slower.
bool is_about_as_fast(const Load& joined, std::span<const Load> apart, const Machine& machine) {
  constexpr double allowed_ratio = 1.05;
  constexpr double allowed_microseconds = 0.5;
  double one_by_one = 0;
  for (const Load& load : apart) one_by_one += wall_microseconds(load, machine);
  return wall_microseconds(joined, machine) <= allowed_ratio * one_by_one + allowed_microseconds;
}

}  // namespace

void Load::add(const Load& other) {
  rows = std::gcd(rows, other.rows);
  max_slices = std::min(max_slices, other.max_slices);
  largest = std::max(largest, other.largest);
  microseconds += other.microseconds;
  has_library |= other.has_library;
  has_tasks |= other.has_tasks;
  can_start_threads |= other.can_start_threads;
  has_task_for_each_thread |= other.has_task_for_each_thread;
}

int64_t Load::slices() const { return std::min(rows, max_slices); }

Load load_of(const ir::Assignment& assignment, const ir::Nodes& nodes, const Machine& machine) {
  const bool has_tasks = runs_as_tasks(assignment, nodes, machine);
  const bool is_convolution = ir::as_convolution(assignment).has_value();
  Load load{
      .max_slices = has_tasks ? 1 : max_slices(assignment, nodes, machine),
      .microseconds = assignment.engine == ir::Engine::matmul ? matmul_microseconds(assignment)
                                                              : estimated_microseconds(assignment),
      .has_library = assignment.engine != ir::Engine::vector && assignment.engine != ir::Engine::quantise,
      .has_tasks = has_tasks,
      .can_start_threads = is_convolution && !ConvolutionCuts::of(assignment),
      .has_task_for_each_thread = is_convolution && has_tasks};
  if (load.max_slices > 1) load.rows = assignment.space[0];
  ir::iter(assignment, [&](const ir::Access& access) {
    if (const auto window = ir::row_window(access, assignment.space))
      load.largest = std::max(load.largest, ir::reach(access, assignment.space, *window));
  });
  load.microseconds += waiting_microseconds(assignment, nodes, machine);
  return load;
}

Load load_of(const ir::Section& section, const ir::Nodes& nodes, const Machine& machine) {
  Load load{.rows = section.rows, .max_slices = section.rows};
  ir::iter(section.body,
           [&](const ir::Assignment& assignment) { load.add(load_of(assignment, nodes, machine)); });
  return load;
}

bool uses_partials(const ir::Assignment& assignment, const ir::Nodes& nodes, const Machine& machine) {
  // A larger copy needs this many terms for each of its elements, to outweigh clearing and joining it.
  constexpr int64_t fewest_terms_per_element = 4;
  if (assignment.engine == ir::Engine::convolution_to_filter && runs_as_tasks(assignment, nodes, machine))
    return false;
  const int64_t elements = nodes[assignment.target.node].elements();
  const bool is_small = elements <= small_partial.on(machine);
  const bool has_many_terms = elements <= ir::product(assignment.space) / fewest_terms_per_element;
  return (is_small || has_many_terms) && ir::reduces_over_rows(assignment, nodes);
}

bool has_too_few_rows(const ir::Assignment& assignment, const Machine& machine) {
  const bool is_uneven = busiest_share(assignment.space[0], machine.threads) * machine.threads > clear_gain;
  return is_uneven && ir::product(assignment.space) > vector_slice_limit.on(machine);
}

bool is_cut_better(const Load& one, const Load& other, const Machine& machine) {
  return clear_gain * wall_microseconds(one, machine) < wall_microseconds(other, machine);
}

bool pays_to_transpose_before(const ir::Loop& loop) {
  // A rough figure: the copy is one more pass over the weight, which a few iterations repay.
  constexpr int64_t fewest_iterations = 4;
  return loop.count >= fewest_iterations;
}

int64_t transposed_row_stride(int64_t columns) {
  // Rows start on cache lines, so that no load spans two. Rows that lie a multiple of 1 kB apart would fall
  // into a few of the cache's sets. Padding a copy is free.
  constexpr int64_t conflicting_elements = 256;
  const int64_t whole_lines = round_up(columns, line_elements);
  return whole_lines % conflicting_elements == 0 ? whole_lines + line_elements : whole_lines;
}

bool needs_whole_kernel(const Load& load, const Machine& machine) {
  // Its kernel comes between two others.
  constexpr double forks = 2;
  const double threaded_by_library =
      forks * fork_microseconds + own_threads_slowdown * load.microseconds / machine.threads;
  if (load.has_task_for_each_thread) return true;
  return load.can_start_threads && threaded_by_library < wall_microseconds(load, machine);
}

bool pays_to_join(const Load& joined, std::span<const Load> apart, const Machine& machine) {
  return !joined.has_tasks && stays_in_cache(joined, apart, machine) &&
         !idles_threads(joined, apart, machine) && is_about_as_fast(joined, apart, machine);
}

Threads kernel_threads(const ir::Function& kernel, std::span<const Load> loads, const Machine& machine) {
  // One more thread for each share of the work that is worth its fork.
  double microseconds = 0;
  for (const Load& load : loads) microseconds += load.microseconds;
  const double shares = microseconds / fork_microseconds;
  const auto useful = static_cast<int>(std::clamp<double>(shares, 1, machine.threads));

  const auto& first = std::get<ir::Section>(kernel.body.front());
  if (loads.size() > 1 || first.rows > 1 || loads.front().has_tasks) return {.own = useful};
  const bool is_one_convolution = first.body.size() == 1 && loads.front().can_start_threads;
  if (is_one_convolution) return {.library = std::min(useful, machine.library_threads)};
  return {};
}

int task_threads(const Load& section, std::span<const Load> loads, int threads) {
  // Slices are spread over all the threads, so only other tasks take some of them away.
  double all_tasks = 0;
  for (const Load& load : loads) all_tasks += load.has_tasks ? load.microseconds : 0;
  const double share = section.microseconds / all_tasks;
  return std::max(static_cast<int>(std::lround(share * threads)), 1);
}

}  // namespace graft::scheduler::cost
