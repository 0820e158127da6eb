#include "framework/schedule/cost_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "framework/base/rounding.h"
#include "framework/ir/assignment.h"
#include "framework/ir/convolution.h"
#include "framework/ir/matmul.h"
#include "framework/ir/rows.h"
#include "framework/schedule/convolution_cuts.h"
#include "framework/schedule/estimates.h"
#include "framework/schedule/tasks.h"

namespace graft::scheduler::cost {
namespace {

// Caches. The budgets, in f32 elements, hold as they are for caches at least as large as these. They shrink
// in proportion to a smaller cache. Nothing shows that they should grow with a larger one, so they do not.

constexpr int64_t kilobyte = 1024;
constexpr int64_t tuned_l1_bytes = 32 * kilobyte;
constexpr int64_t tuned_l2_bytes = 256 * kilobyte;

struct Budget {
  enum class Cache : uint8_t { l1, l2 };

  Cache cache = Cache::l1;
  int64_t tuned_elements = 0;

  int64_t on(const Machine& machine) const {
    const int64_t tuned_bytes = cache == Cache::l1 ? tuned_l1_bytes : tuned_l2_bytes;
    const int64_t bytes = cache == Cache::l1 ? machine.caches.l1_bytes : machine.caches.l2_bytes;
    if (bytes == 0 || bytes >= tuned_bytes) return tuned_elements;
    return divide_up(tuned_elements * bytes, tuned_bytes);
  }
};

// What a slice should hold of its largest node. Vector code is bound by memory and wants thin slices. A
// library call wants thicker ones, over which it spreads its cost.
constexpr Budget vector_slice{.cache = Budget::Cache::l1, .tuned_elements = 4096};
constexpr Budget library_slice{.cache = Budget::Cache::l2, .tuned_elements = 32768};
// The most that it may hold, and still find in cache what the stage before has written.
constexpr Budget vector_slice_limit{.cache = Budget::Cache::l2, .tuned_elements = 32768};
constexpr Budget library_slice_limit{.cache = Budget::Cache::l2, .tuned_elements = 196608};
// A thread's copy of a target that costs next to nothing to clear and to join.
constexpr Budget small_partial{.cache = Budget::Cache::l1, .tuned_elements = 4096};
// A matmul's B that is cheap to read again for each slice: as it lies, or if it must be transposed each time.
constexpr Budget small_b{.cache = Budget::Cache::l2, .tuned_elements = 524288};
constexpr Budget small_transposed_b{.cache = Budget::Cache::l2, .tuned_elements = 16384};

// The f32 elements of a cache line, which are also those of the widest vector.
constexpr int64_t line_elements = 16;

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

// Without batch axes, a matmul's rows are those of A and C. With them, each row is a whole product.
std::optional<ir::Matmul> as_single_matmul(const ir::Assignment& assignment) {
  std::optional<ir::Matmul> matmul = ir::as_matmul(assignment);
  if (matmul && matmul->is_batched()) return std::nullopt;
  return matmul;
}

// Rows that are neighbours in memory, as in y[i, b], must fill some cache lines between two cuts.
// That does not hold for y[b] += x[b, i], which writes once for a whole row.
int64_t fewest_vector_rows(const ir::Assignment& assignment, const Machine& machine) {
  constexpr int64_t for_idle_threads = 2 * line_elements;
  constexpr int64_t at_speed = 4 * line_elements;
  const ir::Extents& space = assignment.space;
  const std::optional<ir::Window> window = ir::row_window(assignment.target, space);
  const auto crosses_rows = [&](const ir::Access& access) {
    return ir::stride_along(access, 0) == 1 && ir::points_used(access, space) > space[0];
  };
  const bool rows_are_neighbours =
      window && window->period == space[0] && ir::any_part(assignment, crosses_rows);
  return rows_are_neighbours ? std::clamp(space[0] / machine.threads, for_idle_threads, at_speed) : 1;
}

// Each slice reads all of B, and first transposes it if need be. Enough rows must share that cost.
int64_t fewest_matmul_rows(const ir::Matmul& matmul, const Machine& machine) {
  constexpr int64_t for_idle_threads = 8;
  constexpr int64_t for_small_b = 16;
  constexpr int64_t for_large_b = 64;
  if (matmul.is_batched()) return 1;
  const Budget& small = matmul.b.is_transposed() ? small_transposed_b : small_b;
  const int64_t at_speed = matmul.b.elements() <= small.on(machine) ? for_small_b : for_large_b;
  // Where tasks are no quicker, thin slices still beat idle threads.
  return std::clamp(matmul.m.extent / machine.threads, for_idle_threads, at_speed);
}

// For oneDNN. The rows are samples, and each slice reads the whole filter. Enough output positions must share
// that cost. A large filter comes from memory, and each slice writes and adds a whole term of its gradient
// there.
int64_t fewest_convolution_rows(const ir::Convolution& convolution, const Machine& machine) {
  constexpr int64_t for_small_filter = 128;
  constexpr int64_t for_large_filter = 768;
  const bool is_small = ir::product(convolution.filter.dims) <= small_b.on(machine);
  return divide_up(is_small ? for_small_filter : for_large_filter, convolution.output_positions());
}

// The thinnest slice that still runs at speed.
int64_t fewest_rows(const ir::Assignment& assignment, const Machine& machine) {
  if (const auto matmul = ir::as_matmul(assignment)) return fewest_matmul_rows(*matmul, machine);
  // Where slices would be too thin, such a convolution has chosen tasks.
  if (ConvolutionCuts::of(assignment)) return 1;
  if (const auto convolution = ir::as_convolution(assignment))
    return fewest_convolution_rows(*convolution, machine);
  return fewest_vector_rows(assignment, machine);
}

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

// Within a slice a sum runs in f32. Rows thinner than a vector all add to the same few totals, so a long sum
// of them wants short slices.
int64_t slices_for_accuracy(const ir::Assignment& assignment, const ir::Nodes& nodes,
                            const Machine& machine) {
  constexpr int64_t longest_sum = 2048;
  constexpr int64_t terms_in_slice = 512;
  const int64_t terms = ir::product(assignment.space);
  const bool has_thin_rows = terms < line_elements * assignment.space[0];
  const bool adds = ir::joining(assignment.accumulator) == ir::Accumulator::add;
  if (terms <= longest_sum || !has_thin_rows || !adds || !uses_partials(assignment, nodes, machine)) return 1;
  return divide_up(terms, terms_in_slice);
}

// How many slices one thread would want.
int64_t slices_for_one_thread(const ir::Section& section, const Load& load, const ir::Nodes& nodes,
                              const Machine& machine) {
  const Budget& budget = load.has_library ? library_slice : vector_slice;
  int64_t wanted = std::max<int64_t>(divide_up(load.largest, budget.on(machine)), 1);
  int64_t most = load.slices();
  ir::iter(section.body, [&](const ir::Assignment& assignment) {
    if (!load.has_library) wanted = std::max(wanted, slices_for_accuracy(assignment, nodes, machine));
    // Thinner slices lose more on copying B than the loops around it gain from the cache.
    if (const auto matmul = as_single_matmul(assignment))
      most = std::min(most, divide_up(matmul->m.extent, rows_for_each_copy_of_b));
    if (const auto convolution = ConvolutionCuts::of(assignment))
      most = std::min(most, divide_up(assignment.space[0], convolution->full_speed_samples()));
  });
  return std::min(wanted, most);
}

// Gives each thread as many slices as the others, as far as the load can be cut.
int64_t slices_for_threads(int64_t slices, const Load& load, int64_t threads) {
  // Less vector code than this takes longer to move to another core's cache than to run.
  constexpr int64_t fewest_shared_elements = 512;
  const auto shares_worth_a_fork = static_cast<int64_t>(load.microseconds / fork_microseconds);
  const int64_t shares = std::max(load.largest / fewest_shared_elements, shares_worth_a_fork);
  if (!load.has_library) threads = std::clamp<int64_t>(shares, 1, threads);
  const int64_t most = load.slices();
  const int64_t even = round_up(slices, threads);
  if (even <= most) return even;
  return most < threads ? most : most / threads * threads;
}

// The most terms that are added one after another.
constexpr int64_t longest_run = 1024;
// Along the innermost iterator, each lane of a vector has a total of its own.
constexpr int64_t longest_vector_run = 4096;
// A sum that is cut at all gets blocks well below those limits.
constexpr int64_t blocks_in_longest_run = 8;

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
  Load load{.max_slices = has_tasks ? 1 : max_slices(assignment, nodes, machine),
            .microseconds = assignment.engine == ir::Engine::matmul ? matmul_microseconds(assignment)
                                                                    : estimated_microseconds(assignment),
            .has_library = assignment.engine != ir::Engine::vector,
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
  // A rough allowance for what the call's threads lose. Its kernel also comes between two others.
  constexpr double library_slowdown = 1.3;
  constexpr double forks = 2;
  const double threaded_by_library =
      forks * fork_microseconds + library_slowdown * load.microseconds / machine.threads;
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

int64_t slice_rows(const ir::Section& section, const Load& load, int threads, const ir::Nodes& nodes,
                   const Machine& machine) {
  const int64_t alone = slices_for_one_thread(section, load, nodes, machine);
  const int64_t rows = divide_up(section.rows, slices_for_threads(alone, load, threads));
  // Rows thinner than a vector are cut at whole vectors.
  const bool has_thin_rows = load.largest / section.rows < line_elements;
  if (!has_thin_rows || rows <= line_elements) return rows;
  return std::min(round_up(rows, line_elements), section.rows);
}

std::optional<int64_t> sum_block(const Sum& sum) {
  const int64_t limit = sum.sums_innermost ? longest_vector_run : longest_run;
  if (sum.terms <= limit) return std::nullopt;
  const int64_t terms_in_block = limit / blocks_in_longest_run;
  const int64_t terms_per_value = sum.terms / sum.outer_extent;
  return std::max<int64_t>(terms_in_block / terms_per_value, 1);
}

std::optional<int64_t> scatter_block(const ir::Assignment& scatter, size_t iterator, const ir::Nodes& nodes) {
  // Each block has a copy of the target, so it must be so long that the copy costs no more than its terms.
  constexpr int64_t shortest_block = 32;
  const int64_t extent = scatter.space[iterator];
  const int64_t terms_per_value = ir::product(scatter.space) / extent;
  const int64_t elements = nodes[scatter.target.node].elements();
  const int64_t block = std::max(divide_up(elements, terms_per_value), shortest_block);
  if (extent <= longest_vector_run || extent <= blocks_in_longest_run * block) return std::nullopt;
  return block;
}

int64_t slices_per_total(const ir::Assignment& assignment, int64_t slices, const ir::Nodes& nodes) {
  // Seldom enough that the terms since the last move cost far more than the move.
  constexpr int64_t terms_per_element = 256;
  // With no more moves than this, f32 is accurate enough.
  constexpr int64_t most_moves_in_f32 = 4;
  const bool adds = ir::joining(assignment.accumulator) == ir::Accumulator::add;
  if (!adds || assignment.engine != ir::Engine::vector) return 0;
  const int64_t terms_in_slice = std::max<int64_t>(ir::product(assignment.space) / slices, 1);
  const int64_t elements = nodes[assignment.target.node].elements();
  const int64_t period = divide_up(terms_per_element * elements, terms_in_slice);
  return slices > most_moves_in_f32 * period ? period : 0;
}

}  // namespace graft::scheduler::cost
