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

#include "framework/base/rounding.h"
#include "framework/ir/assignment.h"
#include "framework/ir/transform.h"
#include "framework/schedule/passes.h"

namespace graft::scheduler {
namespace {

using namespace ir;

// The most terms that are added one after another.
constexpr int64_t longest_run = 1024;
// Along the innermost iterator, each lane of a vector has a total of its own.
constexpr int64_t longest_vector_run = 4096;
constexpr int64_t blocks_in_longest_run = 8;
constexpr int64_t shortest_scatter_block = 32;

bool is_float_sum(const Assignment& assignment, const Nodes& nodes) {
  const NodeId target = assignment.target.node;
  const bool adds = assignment.accumulator == Accumulator::add || assignment.accumulator == Accumulator::sub;
  return adds && assignment.engine == Engine::vector && nodes[target].type == ElementType::f32 &&
         !reads(assignment, target);
}

std::vector<size_t> summed_iterators(const Assignment& sum) {
  std::vector<size_t> summed = iterators_of(sum);
  std::erase_if(summed, [&](size_t i) { return i == 0 || sum.space[i] == 1 || depends_on(sum.target, i); });
  return summed;
}

// Cuts the iterator into whole blocks. Gives the part of the sum that is left over, if any.
std::optional<Assignment> cut_into_blocks(Assignment& sum, size_t iterator, int64_t block) {
  const int64_t left_over = sum.space[iterator] % block;
  Assignment rest = sum;
  sum.space[iterator] -= left_over;
  map(rest, [&](Index& index) { index.offset += index.scale(iterator) * sum.space[iterator]; });
  rest.space[iterator] = left_over;
  rest.reset = false;
  if (block > 1) split_iterator(sum, iterator, block);
  return left_over > 0 ? std::optional(std::move(rest)) : std::nullopt;
}

// The sum within each block, and then that of the blocks. Each value of `block_iterator` is a block.
std::pair<Assignment, Assignment> in_two_steps(const Assignment& sum, size_t block_iterator, Nodes& nodes) {
  std::vector<size_t> kept = iterators_of(sum);
  std::erase_if(kept, [&](size_t i) { return i != 0 && i != block_iterator && !depends_on(sum.target, i); });
  Extents dims;
  std::vector<Index> indices;
  for (const size_t i : kept) {
    dims.push_back(sum.space[i]);
    indices.push_back(Index::iterator(i));
  }
  const Access blocks = access(add_temporary(nodes, sum.target.node, ".blocks", dims), dims, indices);

  Assignment within = sum;
  within.target = blocks;
  within.accumulator = Accumulator::add;
  within.reset = true;
  Assignment across = sum;
  across.value = load(blocks);
  reorder_iterators(across, kept);
  return {within, across};
}

void split(Assignment sum, Nodes& nodes, Code& out) {
  const std::vector<size_t> summed = summed_iterators(sum);
  int64_t terms = 1;
  for (const size_t i : summed) terms *= sum.space[i];
  const bool sums_innermost = !summed.empty() && summed.back() + 1 == sum.space.size();
  const int64_t limit = sums_innermost ? longest_vector_run : longest_run;
  if (terms <= limit) {
    out.emplace_back(std::move(sum));
    return;
  }

  const size_t outer = summed.front();
  const int64_t block = std::max<int64_t>(limit / blocks_in_longest_run / (terms / sum.space[outer]), 1);
  std::optional<Assignment> rest = cut_into_blocks(sum, outer, block);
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

// Each block scatters into a copy of the target. Blocks are so long that the copies cost no more than the
// terms.
void split_scatter(Assignment scatter, Nodes& nodes, Code& out) {
  const NodeId target = scatter.target.node;
  const int64_t elements = nodes[target].elements();
  const size_t iterator = scattering_iterator(scatter);
  const int64_t extent = scatter.space[iterator];
  const int64_t block =
      std::max(shortest_scatter_block, divide_up(elements * extent, product(scatter.space)));
  if (extent <= std::max(longest_vector_run, blocks_in_longest_run * block))
    return split(std::move(scatter), nodes, out);

  std::optional<Assignment> rest = cut_into_blocks(scatter, iterator, block);
  const Extents dims{scatter.space[iterator], elements};
  const NodeId copies = add_temporary(nodes, target, ".blocks", dims);
  Assignment across{.space = dims,
                    .target = access(target, {elements}, {Index::iterator(1)}),
                    .accumulator = scatter.accumulator,
                    .reset = scatter.reset,
                    .value = load(whole(copies, dims)),
                    .where = scatter.where};
  scatter.target.node = copies;
  scatter.target.subscripts.insert(scatter.target.subscripts.begin(),
                                   {Index::iterator(iterator), dims[0], elements});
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
