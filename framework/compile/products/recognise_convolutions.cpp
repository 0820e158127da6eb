// Finds the three passes of a convolution by their projections, whichever operator wrote them, and gives them
// the form that ir/convolution.h reads. The sign of one is a window: a subscript such as `2 * o + k - 1`.
//
//   y[s, f, o] =+ x[s, c, o + k] * w[f, c, k]                =>      the same, as `convolution`
//   x.grad[s, c, o + k] =+ y.grad[s, f, o] * w[f, c, k]      =>      the same, as `convolution_to_image`
//   w.grad[f, c, k] += y.grad[s, f, o] * x[s, c, o + k]      =>      part =+ ..., as `convolution_to_filter`
//                                                                    w.grad += part
//
// No engine writes a filter for each sample, as `grad_per_sample` does. That becomes a batched matmul with a
// copy of the windows:
//
//   w.grad[s, f, c, k] += y.grad[s, f, o] * x[s, c, o + k]   =>      x.windows[s, o, k, c] = x[s, c, o + k]
//                                                                    w.grad += y.grad * x.windows
//
// Needs: fills folded into resets, and accesses that still have their axes, which `propagate_copies` merges.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/convolution.h"
#include "framework/ir/product.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

// Libraries convolve along one, two or three axes.
constexpr size_t max_windows = 3;

// The part that an iterator outside the windows plays, going by the arrays that use it.
std::optional<Convolution::Iterator> part_played_by(size_t iterator, const ConvolutionAccesses& arrays) {
  const bool in_image = depends_on(arrays.image, iterator);
  const bool in_features = depends_on(arrays.features, iterator);
  const bool in_filter = depends_on(arrays.filter, iterator);
  if (in_image && in_features && in_filter) return Convolution::group;
  if (in_image && in_features) return Convolution::sample;
  if (in_image && in_filter) return Convolution::input_channel;
  if (in_features && in_filter) return Convolution::output_channel;
  return std::nullopt;
}

// The iterators of the image's windows: for each, an output position and a kernel position.
struct Windows {
  std::vector<size_t> outputs;
  std::vector<size_t> kernels;

  bool use(size_t iterator) const {
    return std::ranges::count(outputs, iterator) > 0 || std::ranges::count(kernels, iterator) > 0;
  }
};

// Nothing if the image is padded outside its windows, or has one iterator on two axes.
std::optional<Windows> find_windows(const Assignment& assignment, const ConvolutionAccesses& arrays) {
  const auto is_window = [&](size_t output, size_t kernel) {
    const bool is_output = depends_on(arrays.features, output) && !depends_on(arrays.filter, output);
    const bool is_kernel = depends_on(arrays.filter, kernel) && !depends_on(arrays.features, kernel);
    return is_output && is_kernel;
  };
  if (repeats_an_iterator(arrays.image)) return std::nullopt;
  Windows windows;
  for (const Subscript& subscript : arrays.image.subscripts) {
    std::vector<size_t> terms =
        iterators_where(assignment, [&](size_t i) { return depends_on(subscript.index, i); });
    const bool is_pair = terms.size() == 2;
    if (is_pair && is_window(terms.back(), terms.front())) std::ranges::reverse(terms);
    if (is_pair && is_window(terms.front(), terms.back())) {
      windows.outputs.push_back(terms.front());
      windows.kernels.push_back(terms.back());
    } else if (is_padded(subscript, assignment.space)) {
      return std::nullopt;
    }
  }
  if (windows.outputs.empty() || windows.outputs.size() > max_windows) return std::nullopt;
  return windows;
}

// Puts the iterators in the order of `Convolution::Iterator`. A part that none plays gets one of extent 1.
// Fails if one plays no part, or two the same.
bool order_iterators(Assignment& convolution, const ConvolutionAccesses& arrays, const Windows& windows) {
  Extents& space = convolution.space;
  std::array<std::optional<size_t>, Convolution::first_position> players;
  for (size_t i = 0; i < space.size(); ++i) {
    if (space[i] == 1 || windows.use(i)) continue;
    const std::optional<Convolution::Iterator> part = part_played_by(i, arrays);
    if (!part || players.at(*part)) return false;
    players.at(*part) = i;
  }

  std::vector<size_t> order;
  for (const std::optional<size_t>& player : players) {
    order.push_back(player.value_or(space.size()));
    if (!player) space.push_back(1);
  }
  order.insert(order.end(), windows.outputs.begin(), windows.outputs.end());
  order.insert(order.end(), windows.kernels.begin(), windows.kernels.end());
  reorder_iterators(convolution, order);
  return true;
}

Engine engine_that_writes(const Access& target, const ConvolutionAccesses& arrays) {
  if (&target == &arrays.features) return Engine::convolution;
  return &target == &arrays.image ? Engine::convolution_to_image : Engine::convolution_to_filter;
}

const Convolution::View& view_written_by(Engine engine, const Convolution& convolution) {
  if (engine == Engine::convolution) return convolution.features;
  return engine == Engine::convolution_to_image ? convolution.image : convolution.filter;
}

// One way to see a product as a convolution.
struct Reading {
  Assignment convolution;  // It overwrites its target, and leaves out the product's factor.
  int64_t oddness = 0;
};

// Features and filter play symmetric parts, so a product may have two readings. The likelier filter is the
// one that is stored, or else has fewer positions.
int64_t oddness_of(const Convolution& convolution, const Nodes& nodes) {
  const auto is_stored = [&](NodeId node) { return nodes[node].storage == Storage::persistent; };
  if (is_stored(convolution.filter.node) && !is_stored(convolution.features.node)) return 0;
  return convolution.kernel_positions();
}

// The arrays are the assignment's target and factors, in some order.
std::optional<Reading> read_as(const Assignment& assignment, const ConvolutionAccesses& arrays,
                               const Nodes& nodes) {
  const std::optional<Windows> windows = find_windows(assignment, arrays);
  const auto is_plain = [&](const Access& access) {
    return separates_its_iterators(access, assignment.space) && !has_padding(access, assignment.space);
  };
  if (!windows || !is_plain(arrays.features) || !is_plain(arrays.filter)) return std::nullopt;

  const Engine engine = engine_that_writes(assignment.target, arrays);
  Assignment result{.space = assignment.space,
                    .target = assignment.target,
                    .accumulator = Accumulator::add,
                    .reset = true,
                    .value = convolution_value(engine, arrays),
                    .engine = engine,
                    .where = assignment.where};
  if (!order_iterators(result, arrays, *windows)) return std::nullopt;

  const Convolution convolution = as_convolution(result).value();
  const int64_t written = product(view_written_by(engine, convolution).dims);
  if (!convolution.is_regular || written != nodes[assignment.target.node].elements()) return std::nullopt;
  return Reading{.convolution = std::move(result), .oddness = oddness_of(convolution, nodes)};
}

std::optional<Reading> best_reading(const Assignment& assignment, const Product& factors,
                                    const Nodes& nodes) {
  if (has_lookups(assignment)) return std::nullopt;
  const std::array accesses{&assignment.target, &factors.a, &factors.b};
  std::optional<Reading> best;
  std::array<size_t, 3> order{0, 1, 2};
  do {
    const auto [image, features, filter] = order;
    const ConvolutionAccesses arrays{
        .image = *accesses.at(image), .features = *accesses.at(features), .filter = *accesses.at(filter)};
    std::optional<Reading> reading = read_as(assignment, arrays, nodes);
    if (reading && (!best || reading->oddness < best->oddness)) best = std::move(reading);
  } while (std::ranges::next_permutation(order).found);
  return best;
}

// A library only overwrites, so adding and scaling follow in a statement that fuses with its neighbours.
void append_with_epilogue(Assignment convolution, const Assignment& original, double factor, Nodes& nodes,
                          Code& out) {
  const NodeId node = original.target.node;
  const NodeId part = add_temporary(nodes, node, ".part", nodes[node].dims);
  convolution.target.node = part;
  Assignment epilogue = copy(nodes, node, part, original.where);
  epilogue.accumulator = original.reset ? Accumulator::set : Accumulator::add;
  epilogue.value = call(Op::mul, std::move(epilogue.value), constant(factor));
  fold_constants(epilogue, nodes);
  out.emplace_back(std::move(convolution));
  out.emplace_back(std::move(epilogue));
}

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

bool unfold_windows(const Assignment& assignment, const Product& factors, Nodes& nodes, Code& out) {
  if (has_lookups(assignment)) return false;
  for (const bool is_image_first : {true, false}) {
    const ConvolutionAccesses arrays{.image = is_image_first ? factors.a : factors.b,
                                     .features = is_image_first ? factors.b : factors.a,
                                     .filter = assignment.target};
    if (const std::optional<FilterIterators> iterators = as_filter_for_each_sample(assignment, arrays)) {
      append_unfolded(assignment, arrays, *iterators, factors.factor, nodes, out);
      return true;
    }
  }
  return false;
}

}  // namespace

void recognise_convolutions(Program& program) {
  Nodes& nodes = program.nodes;
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    const std::optional<Product> factors = as_product(assignment, nodes);
    if (factors && unfold_windows(assignment, *factors, nodes, out)) return;
    std::optional<Reading> reading = factors ? best_reading(assignment, *factors, nodes) : std::nullopt;
    if (!reading) {
      out.emplace_back(std::move(assignment));
    } else if (assignment.reset && factors->factor == 1) {
      out.emplace_back(std::move(reading->convolution));
    } else {
      append_with_epilogue(std::move(reading->convolution), assignment, factors->factor, nodes, out);
    }
  });
}

}  // namespace graft::compile
