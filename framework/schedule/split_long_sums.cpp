// Adds a long sum up in blocks. One running f32 total rounds each term more coarsely as it grows.
//
//   y[r] += x[r, i]      =>      blocks[r, b] += x[r, 512 * b + i];  y[r] += blocks[r, b]
//
// Needs: normalised loops. A sum over the first iterator is left alone: it runs in slices, whose totals the
// section keeps in f64.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/ir/transform.h"
#include "framework/schedule/cut_into_blocks.h"
#include "framework/schedule/passes.h"
#include "framework/schedule/sum_blocks.h"

namespace graft::scheduler {
namespace {

using namespace ir;

bool is_float_sum(const Assignment& assignment, const Nodes& nodes) {
  const NodeId target = assignment.target.node;
  const bool adds = assignment.accumulator == Accumulator::add || assignment.accumulator == Accumulator::sub;
  return adds && assignment.engine == Engine::vector && holds_full_floats(nodes[target].type) &&
         !reads(assignment, target);
}

std::vector<size_t> summed_iterators(const Assignment& sum) {
  return iterators_where(sum,
                         [&](size_t i) { return i != 0 && sum.space[i] != 1 && !depends_on(sum.target, i); });
}

// The sum within each block, and then that of the blocks. Each value of `block_iterator` is a block.
std::pair<Assignment, Assignment> in_two_steps(const Assignment& sum, size_t block_iterator, Nodes& nodes) {
  const std::vector<size_t> kept = iterators_where(
      sum, [&](size_t i) { return i == 0 || i == block_iterator || depends_on(sum.target, i); });
  const Access blocks = add_dense_temporary(nodes, sum.target.node, ".blocks", sum.space, kept);

  Assignment within = sum;
  within.target = blocks;
  within.accumulator = Accumulator::add;
  within.reset = true;
  Assignment across = sum;
  across.value = load(blocks);
  reorder_iterators(across, kept);
  return {within, across};
}

std::optional<int64_t> block_length(const Assignment& sum, const std::vector<size_t>& summed) {
  if (summed.empty()) return std::nullopt;
  int64_t terms = 1;
  for (const size_t i : summed) terms *= sum.space[i];
  return cost::sum_block({.terms = terms,
                          .outer_extent = sum.space[summed.front()],
                          .sums_innermost = summed.back() + 1 == sum.space.size()});
}

void split(Assignment sum, Nodes& nodes, Code& out) {
  const std::vector<size_t> summed = summed_iterators(sum);
  const std::optional<int64_t> block = block_length(sum, summed);
  if (!block) {
    out.emplace_back(std::move(sum));
    return;
  }

  const size_t outer = summed.front();
  std::optional<Assignment> rest = cut_into_blocks(sum, outer, *block);
  auto [within, across] = in_two_steps(sum, outer, nodes);
  split(std::move(within), nodes, out);
  split(std::move(across), nodes, out);
  if (rest) out.emplace_back(std::move(*rest));
}

// The longest iterator on which the target's lookups depend. All of its values may hit one element.
size_t scattering_iterator(const Assignment& scatter) {
  return std::ranges::max(iterators_of(scatter), {}, [&](size_t i) {
    const auto scatters = [&](const Subscript& each) {
      return !each.index.lookups.empty() && depends_on(each.index, i);
    };
    return std::ranges::any_of(scatter.target.subscripts, scatters) ? scatter.space[i] : 0;
  });
}

// Each block scatters into a copy of the target.
void split_scatter(Assignment scatter, Nodes& nodes, Code& out) {
  const size_t iterator = scattering_iterator(scatter);
  const std::optional<int64_t> block = cost::scatter_block(scatter, iterator, nodes);
  if (!block) return split(std::move(scatter), nodes, out);

  const NodeId target = scatter.target.node;
  const int64_t elements = nodes[target].elements();
  std::optional<Assignment> rest = cut_into_blocks(scatter, iterator, *block);
  const Extents dims{scatter.space[iterator], elements};
  const NodeId copies = add_temporary(nodes, target, ".blocks", dims);
  Assignment across{.space = dims,
                    .target = access(target, {elements}, {Index::iterator(1)}),
                    .accumulator = scatter.accumulator,
                    .reset = scatter.reset,
                    .value = load(whole(copies, dims)),
                    .where = scatter.where};
  scatter.target.node = copies;
  const Subscript own_copy{.index = Index::iterator(iterator), .extent = dims[0], .stride = elements};
  scatter.target.subscripts.insert(scatter.target.subscripts.begin(), own_copy);
  scatter.accumulator = Accumulator::add;
  scatter.reset = true;
  coalesce_iterators(across);
  out.emplace_back(std::move(scatter));
  split(std::move(across), nodes, out);
  if (rest) out.emplace_back(std::move(*rest));
}

}  // namespace

void split_long_sums(Program& program) {
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    if (!is_float_sum(assignment, program.nodes) || product(assignment.space) == 0) {
      out.emplace_back(std::move(assignment));
    } else if (gathers(assignment.target)) {
      split_scatter(std::move(assignment), program.nodes, out);
    } else {
      split(std::move(assignment), program.nodes, out);
    }
  });
}

}  // namespace graft::scheduler
