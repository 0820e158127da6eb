#include <algorithm>
#include <array>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/convolution.h"
#include "framework/ir/product.h"
#include "framework/ir/transform.h"

namespace graft::compile {
namespace {

using namespace ir;

struct Roles {
  const Access* image;
  const Access* features;
  const Access* filter;
};

// The iterators in the order that Engine::convolution promises. Missing ones are added to the space.
std::optional<std::vector<size_t>> order_iterators(const Roles& roles, Extents& space) {
  const auto users = [&](size_t i) {
    return (depends_on(*roles.image, i) ? 4U : 0U) | (depends_on(*roles.features, i) ? 2U : 0U) |
           (depends_on(*roles.filter, i) ? 1U : 0U);
  };
  constexpr unsigned with_features = 6;
  constexpr unsigned with_filter = 5;
  std::vector<size_t> outputs;
  std::vector<size_t> kernels;
  std::vector<bool> is_placed(space.size());
  for (const Subscript& subscript : roles.image->subscripts) {
    std::vector<size_t> terms;
    for (size_t i = 0; i < space.size(); ++i) {
      if (subscript.index.scale(i) != 0) terms.push_back(i);
    }
    if (terms.size() == 2 && users(terms[0]) == with_filter) std::swap(terms[0], terms[1]);
    if (terms.size() == 2 && users(terms[0]) == with_features && users(terms[1]) == with_filter) {
      outputs.push_back(terms[0]);
      kernels.push_back(terms[1]);
    } else if (is_padded(subscript, space)) {
      return std::nullopt;
    }
    for (const size_t i : terms) {
      if (is_placed[i]) return std::nullopt;
      is_placed[i] = true;
    }
  }
  if (outputs.empty() || outputs.size() > 3) return std::nullopt;

  // Who uses the sample, the group, the output channel and the input channel.
  constexpr std::array<unsigned, 4> leading = {with_features, 7, 3, with_filter};
  constexpr size_t missing = -1;
  std::vector<size_t> order(leading.size(), missing);
  for (size_t i = 0; i < space.size(); ++i) {
    if (space[i] == 1 || std::ranges::count(outputs, i) + std::ranges::count(kernels, i) > 0) continue;
    const auto role = static_cast<size_t>(std::ranges::find(leading, users(i)) - leading.begin());
    if (role == leading.size() || order[role] != missing) return std::nullopt;
    order[role] = i;
  }
  for (size_t& i : order) {
    if (i != missing) continue;
    i = space.size();
    space.push_back(1);
  }
  order.insert(order.end(), outputs.begin(), outputs.end());
  order.insert(order.end(), kernels.begin(), kernels.end());
  return order;
}

std::optional<Assignment> read_as(const Assignment& assignment, const Roles& roles, const Nodes& nodes) {
  const Access* const target = &assignment.target;
  Assignment result{.space = assignment.space,
                    .target = *target,
                    .accumulator = Accumulator::add,
                    .reset = true,
                    .where = assignment.where};
  const auto order = order_iterators(roles, result.space);
  const auto is_plain = [&](const Access& access) {
    return separates_its_iterators(access, result.space) && !has_padding(access, result.space);
  };
  if (!order || !is_plain(*roles.features) || !is_plain(*roles.filter)) return std::nullopt;

  result.engine = target == roles.features ? Engine::convolution
                  : target == roles.image  ? Engine::convolution_to_image
                                           : Engine::convolution_to_filter;
  result.value = call(Op::mul, load(target == roles.features ? *roles.image : *roles.features),
                      load(target == roles.filter ? *roles.image : *roles.filter));
  reorder_iterators(result, *order);
  const Convolution form = *as_convolution(result);
  const auto& written = target == roles.features ? form.features
                        : target == roles.image  ? form.image
                                                 : form.filter;
  if (!form.is_regular || product(written.dims) != nodes[target->node].elements()) return std::nullopt;
  return result;
}

// Features and filter play symmetric parts. The filter is the one that is stored, or else has fewer
// positions.
int64_t unlikeness(const Assignment& convolution, const Nodes& nodes) {
  const Convolution form = *as_convolution(convolution);
  const bool is_stored = nodes[form.filter.node].storage == Storage::persistent &&
                         nodes[form.features.node].storage != Storage::persistent;
  return is_stored ? 0 : product({form.filter.dims.begin() + 3, form.filter.dims.end()});
}

std::optional<Assignment> best_reading(const Assignment& assignment, const Product& factors,
                                       const Nodes& nodes) {
  if (ir::reduce(assignment, false,
                 [](bool found, const Index& index) { return found || !index.lookups.empty(); }))
    return std::nullopt;
  const std::array accesses{&assignment.target, &factors.a, &factors.b};
  std::optional<Assignment> best;
  std::array<size_t, 3> order{0, 1, 2};
  do {
    auto reading =
        read_as(assignment, {accesses.at(order[0]), accesses.at(order[1]), accesses.at(order[2])}, nodes);
    if (reading && (!best || unlikeness(*reading, nodes) < unlikeness(*best, nodes)))
      best = std::move(reading);
  } while (std::ranges::next_permutation(order).found);
  return best;
}

}  // namespace

void recognise_convolutions(Program& program) {
  Nodes& nodes = program.nodes;
  rewrite_assignments(program.code, [&](Assignment assignment, Code& out) {
    const auto factors = as_product(assignment, nodes);
    auto convolution = factors ? best_reading(assignment, *factors, nodes) : std::nullopt;
    if (!convolution || (assignment.reset && factors->factor == 1)) {
      out.emplace_back(std::move(convolution ? *convolution : assignment));
      return;
    }
    // oneDNN only overwrites, so adding and scaling follow in a statement that fuses with its neighbours.
    const NodeId node = assignment.target.node;
    convolution->target.node = add_temporary(nodes, node, ".part", nodes[node].dims);
    Assignment rest = copy(nodes, node, convolution->target.node, assignment.where);
    rest.accumulator = assignment.reset ? Accumulator::set : Accumulator::add;
    rest.value = call(Op::mul, std::move(rest.value), constant(factors->factor));
    fold_constants(rest, nodes);
    out.emplace_back(std::move(*convolution));
    out.emplace_back(std::move(rest));
  });
}

}  // namespace graft::compile
