#include "framework/schedule/tasks.h"

#include <optional>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/matmul_tasks.h"
#include "framework/ir/matmul.h"
#include "framework/ir/rows.h"
#include "framework/schedule/cache_budgets.h"
#include "framework/schedule/convolution_cuts.h"
#include "framework/schedule/estimates.h"

namespace graft::scheduler::cost {
namespace {

// A shallower part of a matmul's depth would spend its time on writing its result.
constexpr int64_t shallowest_part = 128;

// What a matmul's time depends on.
struct MatmulWork {
  explicit MatmulWork(const ir::Assignment& matmul)
      : sizes(cpu::matmul_sizes(matmul)), precision(precision_of(ir::as_matmul(matmul).value())) {}

  // Of a block of the result in each of so many matrices.
  double microseconds(int64_t matrices, int64_t rows, int64_t columns) const {
    return static_cast<double>(matrices) * product_microseconds(rows, columns, sizes.depth, precision);
  }

  cpu::MatmulSizes sizes;
  Precision precision;
};

double blocks_microseconds(const cpu::MatmulTasks& tasks, runtime::Slice range, const MatmulWork& work) {
  double total = 0;
  while (range.count > 0) {
    const cpu::MatmulBlock block = tasks.take_block(range);
    total += work.microseconds(block.matrices.count, block.rows.count, block.columns.count);
  }
  return total;
}

// The time of the busiest thread, if all share the matmul's tasks.
double time_by_tasks(const MatmulWork& work, int threads) {
  const cpu::MatmulTasks tasks(work.sizes, threads);
  return blocks_microseconds(tasks, {.count = divide_up(tasks.count(), threads)}, work);
}

// The same if they share its first iterator.
double time_by_rows(const ir::Assignment& matmul, int threads) {
  const MatmulWork work(matmul);
  const cpu::MatmulSizes& sizes = work.sizes;
  const int64_t rows = divide_up(matmul.space[0], threads);
  if (!ir::as_matmul(matmul)->is_batched()) return work.microseconds(1, rows, sizes.columns);
  return work.microseconds(sizes.matrices / matmul.space[0] * rows, sizes.rows, sizes.columns);
}

// Slices read a small B as it lies, and in a scan they find it in cache. The estimate does not know that.
double allowance_for_rows(const ir::Matmul& matmul) {
  constexpr int64_t small_b = int64_t{1} << 18;
  constexpr double with_b_in_cache = 0.78;
  const bool may_be_in_cache = !matmul.is_batched() && !matmul.a.is_transposed() && is_b_ready(matmul) &&
                               room_for_b(matmul) <= small_b;
  return may_be_in_cache ? with_b_in_cache : 1;
}

// A weight's rows are the columns of its forward product. Cut by those, each thread keeps in its own cache
// the very rows that it updates. Slices read all of the weight, and the update must take its lines back from
// them.
double time_to_share_weight(const ir::Matmul& matmul, const ir::Nodes& nodes, int threads) {
  constexpr int64_t most_elements_for_thread = int64_t{1} << 17;
  constexpr double microseconds_per_element = 2e-4;
  const bool is_weight = nodes[matmul.b.access.node].storage == ir::Storage::persistent;
  if (!is_weight || matmul.is_batched() || !matmul.b.is_transposed()) return 0;
  if (matmul.b.elements() > threads * most_elements_for_thread) return 0;
  return static_cast<double>(matmul.b.elements()) * microseconds_per_element;
}

bool is_matmul_for_threads(const ir::Assignment& assignment, const Machine& machine) {
  // A quicker one gains too little from them.
  constexpr double shortest_microseconds = 4 * fork_microseconds;
  return assignment.engine == ir::Engine::matmul && machine.threads > 1 &&
         matmul_microseconds(assignment) >= shortest_microseconds;
}

// A few rows times a quantised weight, as in generation, take as long as the weight takes to come from
// memory. Slices would each wait for all of it. Even a small one is worth sharing, as it has others beside
// it.
bool waits_for_its_weight(const ir::Assignment& assignment) {
  constexpr int64_t most_rows = 64;
  constexpr int64_t fewest_elements = int64_t{1} << 16;
  const std::optional<ir::Matmul> matmul = ir::as_matmul(assignment);
  return matmul && matmul->scales && matmul->m.extent <= most_rows && matmul->b.elements() >= fewest_elements;
}

}  // namespace

double matmul_microseconds(const ir::Assignment& matmul) {
  const MatmulWork work(matmul);
  return work.microseconds(work.sizes.matrices, work.sizes.rows, work.sizes.columns);
}

bool runs_as_tasks(const ir::Assignment& assignment, const ir::Nodes& nodes, const Machine& machine) {
  // Its kernel comes between two others, and their threads find its operands and result in others' caches.
  constexpr double forks = 2;
  constexpr double slowdown = 1.05;
  if (const auto convolution = ConvolutionCuts::of(assignment))
    return convolution->prefers_tasks(machine.threads);
  if (machine.threads > 1 && waits_for_its_weight(assignment)) return true;
  if (!is_matmul_for_threads(assignment, machine)) return false;
  const int threads_with_rows = ir::writes_own_rows(assignment, nodes) ? machine.threads : 1;
  const double by_tasks = time_by_tasks(MatmulWork(assignment), machine.threads);
  const ir::Matmul matmul = ir::as_matmul(assignment).value();
  const double by_rows = allowance_for_rows(matmul) * time_by_rows(assignment, threads_with_rows) +
                         time_to_share_weight(matmul, nodes, machine.threads);
  return forks * fork_microseconds + slowdown * by_tasks < by_rows;
}

Tasks tasks_of(const ir::Assignment& assignment, int threads) {
  if (const auto convolution = ConvolutionCuts::of(assignment)) return convolution->tasks(threads);
  const MatmulWork work(assignment);
  const cpu::MatmulTasks tasks(work.sizes, threads);
  return {.count = tasks.count(),
          .microseconds = [=](runtime::Slice range) { return blocks_microseconds(tasks, range, work); }};
}

int64_t depth_parts(const ir::Assignment& assignment, const Machine& machine) {
  // To write an element of a part, and to add it in another thread.
  constexpr double microseconds_to_join = 5e-4;
  // Whole, the matmul may lie beside others and need few threads. So a cut must gain far more than its fork.
  constexpr double least_gain = 16 * fork_microseconds;
  constexpr double slowdown = 1.1;
  if (!is_matmul_for_threads(assignment, machine)) return 1;
  const MatmulWork whole(assignment);
  if (whole.precision == Precision::int8) return 1;  // A quantised matmul has no batch axes.
  int64_t best = 1;
  double best_time = (time_by_tasks(whole, machine.threads) - least_gain) / slowdown;
  for (int64_t parts = 2; parts <= machine.threads && parts * shallowest_part <= whole.sizes.depth;
       parts *= 2) {
    MatmulWork cut = whole;
    cut.sizes.matrices *= parts;
    cut.sizes.depth /= parts;
    const auto joined = static_cast<double>(cut.sizes.matrices * cut.sizes.rows * cut.sizes.columns);
    const double time = time_by_tasks(cut, machine.threads) + joined * microseconds_to_join / machine.threads;
    if (time >= best_time) continue;
    best = parts;
    best_time = time;
  }
  return best;
}

int64_t depth_parts_for_slices(const ir::Assignment& assignment, const Machine& machine) {
  // A deeper part would make the slices too thick for the cache.
  constexpr int64_t deepest_part = 4 * shallowest_part;
  // With fewer rows, the operands are still in the cache in the next kernel.
  constexpr int64_t least_depth = 2 * deepest_part;
  const std::optional<ir::Matmul> matmul = ir::as_matmul(assignment);
  if (!matmul || matmul->is_batched() || matmul->scales) return 1;
  const bool runs_along_rows = matmul->a.is_transposed() && !matmul->b.is_transposed();
  if (!runs_along_rows || matmul->c.elements() > small_partial.on(machine)) return 1;
  const int64_t depth = matmul->k.extent;
  if (depth < least_depth) return 1;
  // A remainder would not fit the slices.
  for (int64_t part = shallowest_part; part <= deepest_part; ++part) {
    if (depth % part == 0) return depth / part;
  }
  return 1;
}

}  // namespace graft::scheduler::cost
