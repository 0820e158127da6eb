#include "framework/schedule/slice_sizes.h"

#include <algorithm>
#include <optional>

#include "framework/base/rounding.h"
#include "framework/ir/assignment.h"
#include "framework/ir/convolution.h"
#include "framework/ir/matmul.h"
#include "framework/ir/quantise.h"
#include "framework/ir/rows.h"
#include "framework/ir/visit.h"
#include "framework/schedule/cache_budgets.h"
#include "framework/schedule/convolution_cuts.h"
#include "framework/schedule/estimates.h"

namespace graft::scheduler::cost {
namespace {

// Without batch axes, a matmul's rows are those of A and C. With them, each row is a whole product.
std::optional<ir::Matmul> as_single_matmul(const ir::Assignment& assignment) {
  std::optional<ir::Matmul> matmul = ir::as_matmul(assignment);
  if (matmul && matmul->is_batched()) return std::nullopt;
  return matmul;
}

// Shorter runs of neighbouring elements take less time than the call of their stage.
constexpr int64_t neighbours_at_speed = 4 * line_elements;

bool writes_one_element_a_row(const ir::Assignment& assignment) {
  const std::optional<ir::Window> window = ir::row_window(assignment.target, assignment.space);
  return window && window->period == assignment.space[0];
}

// Rows that are neighbours in memory, as in y[i, b], must fill some cache lines between two cuts.
// That does not hold for y[b] += x[b, i], which writes once for a whole row. It does for the source of a
// transposed copy.
int64_t fewest_vector_rows(const ir::Assignment& assignment, const Machine& machine) {
  constexpr int64_t for_idle_threads = 2 * line_elements;
  const ir::Extents& space = assignment.space;
  const auto crosses_rows = [&](const ir::Access& access) {
    return ir::stride_along(access, 0) == 1 && ir::points_used(access, space) > space[0];
  };
  const ir::Expr& value = assignment.value;
  const bool is_copy = value.is_load() && assignment.accumulator == ir::Accumulator::set &&
                       ir::is_injective(value.access, space);
  const bool rows_are_neighbours =
      (writes_one_element_a_row(assignment) && ir::any_part(assignment, crosses_rows)) ||
      (is_copy && crosses_rows(value.access));
  return rows_are_neighbours ? std::clamp(space[0] / machine.threads, for_idle_threads, neighbours_at_speed)
                             : 1;
}

// Each slice reads all of B, and first transposes it if need be. Enough rows must share that cost.
int64_t fewest_matmul_rows(const ir::Matmul& matmul, const Machine& machine) {
  constexpr int64_t for_idle_threads = 8;
  constexpr int64_t for_small_b = 16;
  constexpr int64_t for_large_b = 64;
  if (matmul.is_batched()) return 1;
  const Budget& small = is_b_ready(matmul) ? small_b : small_transposed_b;
  const int64_t at_speed = room_for_b(matmul) <= small.on(machine) ? for_small_b : for_large_b;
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
  // A matrix times a vector leaves next to nothing in the cache, so only idle threads justify thin slices.
  const auto writes_more = [](const ir::Assignment& each) { return !writes_one_element_a_row(each); };
  if (!ir::any_part(section.body, writes_more))
    most = std::min(most, std::max<int64_t>(section.rows / neighbours_at_speed, 1));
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

// With nothing else in its section, it gains nothing from thin slices. Panels are quickest whole, and so are
// the cache lines of a source that lies by columns.
int64_t rows_to_quantise(const ir::Section& section, int threads) {
  const int64_t for_thread = divide_up(section.rows, threads);
  const ir::Quantisation form = ir::as_quantisation(section.body);
  const int64_t whole_panels = form.order == ir::QuantisedOrder::panels ? ir::quantised_panel_rows : 1;
  const int64_t multiple = form.source.is_transposed() ? neighbours_at_speed : whole_panels;
  return std::min(round_up(for_thread, multiple), section.rows);
}

}  // namespace

int64_t fewest_rows(const ir::Assignment& assignment, const Machine& machine) {
  if (const auto matmul = ir::as_matmul(assignment)) return fewest_matmul_rows(*matmul, machine);
  if (assignment.engine == ir::Engine::quantise) return 1;
  // Where slices would be too thin, such a convolution has chosen tasks.
  if (ConvolutionCuts::of(assignment)) return 1;
  if (const auto convolution = ir::as_convolution(assignment))
    return fewest_convolution_rows(*convolution, machine);
  return fewest_vector_rows(assignment, machine);
}

int64_t slice_rows(const ir::Section& section, const Load& load, int threads, const ir::Nodes& nodes,
                   const Machine& machine) {
  if (ir::is_quantisation(section.body)) return rows_to_quantise(section, threads);
  const int64_t alone = slices_for_one_thread(section, load, nodes, machine);
  const int64_t rows = divide_up(section.rows, slices_for_threads(alone, load, threads));
  // Rows thinner than a vector are cut at whole vectors.
  const bool has_thin_rows = load.largest / section.rows < line_elements;
  if (!has_thin_rows || rows <= line_elements) return rows;
  return std::min(round_up(rows, line_elements), section.rows);
}

}  // namespace graft::scheduler::cost
