// Finds the three passes of a convolution by their projections, whichever operator wrote them, and gives them
// the form that ir/convolution.h reads. The sign of one is a window: a subscript such as `2 * o + k - 1`.
//
//   y[s, f, o] =+ x[s, c, o + k] * w[f, c, k]                =>      the same, as `convolution`
//   x.grad[s, c, o + k] =+ y.grad[s, f, o] * w[f, c, k]      =>      the same, as `convolution_to_image`
//   w.grad[f, c, k] += y.grad[s, f, o] * x[s, c, o + k]      =>      part =+ ..., as `convolution_to_filter`
//                                                                    w.grad += part
//
// Needs: fills folded into resets, and accesses that still have their axes, which `propagate_copies` merges.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "framework/compile/passes.h"
#include "framework/compile/products/convolution_windows.h"
#include "framework/compile/products/unfold_windows.h"
#include "framework/ir/assignment.h"
#include "framework/ir/convolution.h"
#include "framework/ir/product.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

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

}  // namespace

void recognise_convolutions(Program& program) {
  Nodes& nodes = program.nodes;
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    const std::optional<Product> factors = as_product(assignment, nodes);
    // First, or else the samples would be read as groups.
    if (factors && try_to_unfold_windows(assignment, *factors, nodes, out)) return;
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
