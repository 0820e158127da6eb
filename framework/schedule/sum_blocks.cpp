#include "framework/schedule/sum_blocks.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/ir/rows.h"

namespace graft::scheduler::cost {
namespace {

// The most terms that are added one after another.
constexpr int64_t longest_run = 1024;
// Along the innermost iterator, each lane of a vector has a total of its own.
constexpr int64_t longest_vector_run = 4096;
// A sum that is cut at all gets blocks well below those limits.
constexpr int64_t blocks_in_longest_run = 8;

}  // namespace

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
