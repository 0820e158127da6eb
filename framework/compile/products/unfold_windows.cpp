// No convolution engine writes a filter for each sample, as `grad_per_sample` does. So that becomes a batched
// matmul with a copy of the windows:
//
//   w.grad[s, f, c, k] += y.grad[s, f, o] * x[s, c, o + k]   =>      x.windows[s, o, k, c] = x[s, c, o + k]
//                                                                    w.grad += y.grad * x.windows
//
// Needs: fills folded into resets, and accesses that still have their axes, which `propagate_copies` merges.

#include "framework/compile/products/unfold_windows.h"

#include <optional>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/compile/products/convolution_windows.h"
#include "framework/ir/assignment.h"

namespace graft::compile {
namespace {

using namespace ir;

// The iterators of a product that writes a filter, by their parts.
struct FilterIterators {
  std::vector<size_t> groups;
  std::vector<size_t> output_channels;
  std::vector<size_t> input_channels;
  Windows windows;
};

// Nothing unless each sample has a filter of its own, with enough channels to repay a copy of the windows.
std::optional<FilterIterators> as_filter_for_each_sample(const Assignment& assignment,
                                                         const ConvolutionAccesses& arrays) {
  constexpr int64_t fewest_output_channels = 8;
  const std::optional<Windows> windows = find_windows(assignment, arrays);
  if (!windows || has_padding(arrays.features, assignment.space)) return std::nullopt;
  if (has_padding(arrays.filter, assignment.space)) return std::nullopt;
  FilterIterators found{.windows = *windows};
  for (size_t i = 0; i < assignment.space.size(); ++i) {
    if (assignment.space[i] == 1 || windows->use(i)) continue;
    const std::optional<Convolution::Iterator> part = part_played_by(i, arrays);
    if (!part || part == Convolution::sample) return std::nullopt;
    if (part == Convolution::group) found.groups.push_back(i);
    if (part == Convolution::output_channel) found.output_channels.push_back(i);
    if (part == Convolution::input_channel) found.input_channels.push_back(i);
  }
  const int64_t output_channels = product(extents_of(found.output_channels, assignment.space));
  if (found.groups.empty() || output_channels < fewest_output_channels) return std::nullopt;
  return found;
}

std::vector<size_t> joined(std::initializer_list<std::vector<size_t>> lists) {
  std::vector<size_t> all;
  for (const std::vector<size_t>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

void append_unfolded(const Assignment& original, const ConvolutionAccesses& arrays,
                     const FilterIterators& iterators, double factor, Nodes& nodes, Code& out) {
  // With fewer channels than a vector holds, the copy runs along the positions.
  constexpr int64_t fewest_innermost_channels = 8;
  const Extents& space = original.space;
  const auto& [groups, output_channels, input_channels, windows] = iterators;
  const bool has_many_channels = product(extents_of(input_channels, space)) >= fewest_innermost_channels;
  const std::vector<size_t> taps = has_many_channels ? joined({windows.kernels, input_channels})
                                                     : joined({input_channels, windows.kernels});
  const std::vector<size_t> window_order =
      has_many_channels ? joined({groups, windows.outputs, taps}) : joined({groups, taps, windows.outputs});
  const std::vector<size_t> filter_order = joined({groups, output_channels, taps});
  const Access unfolded = add_dense_temporary(nodes, arrays.image.node, ".windows", space, window_order);
  const Access part = add_dense_temporary(nodes, arrays.filter.node, ".part", space, filter_order);

  Assignment unfold{.space = space, .target = unfolded, .value = load(arrays.image), .where = original.where};
  reorder_iterators(unfold, window_order);
  Assignment multiply = original;
  multiply.target = part;
  multiply.accumulator = Accumulator::add;
  multiply.reset = true;
  multiply.value = call(Op::mul, load(arrays.features), load(unfolded));
  Assignment add_part = original;
  add_part.accumulator = Accumulator::add;
  add_part.value = call(Op::mul, load(part), constant(factor));
  reorder_iterators(add_part, filter_order);
  fold_constants(add_part, nodes);

  if (has_padding(arrays.image, space)) out.emplace_back(fill(nodes, unfolded.node, 0, original.where));
  out.emplace_back(std::move(unfold));
  out.emplace_back(std::move(multiply));
  out.emplace_back(std::move(add_part));
}

}  // namespace

bool try_to_unfold_windows(const Assignment& assignment, const Product& factors, Nodes& nodes, Code& out) {
  if (has_lookups(assignment)) return false;
  for (const bool is_image_first : {true, false}) {
    const ConvolutionAccesses arrays{.image = is_image_first ? factors.a : factors.b,
                                     .features = is_image_first ? factors.b : factors.a,
                                     .filter = assignment.target};
    // Features and filter play symmetric parts. With a weight as the features, it is a depthwise convolution.
    if (nodes[arrays.features.node].storage == Storage::persistent) continue;
    if (const std::optional<FilterIterators> iterators = as_filter_for_each_sample(assignment, arrays)) {
      append_unfolded(assignment, arrays, *iterators, factors.factor, nodes, out);
      return true;
    }
  }
  return false;
}

}  // namespace graft::compile
