// Turns a load into the cheapest nodes that give its elements for all iterations.
//
//   x[2 * i + 1]      =>      Slice(x, start 1, step 2)
//   x[ids[i]]         =>      Gather(x, ids)
//   x[i - 1]          =>      Gather(x, Clip(Range - 1)), and a note of the iterations that padding skips
#include "models/export/onnx/read_elements.h"

#include "models/export/onnx/layout.h"
#include "models/export/onnx/sizes.h"

namespace graft::to_onnx {
namespace {

// The step of a subscript that walks forwards with one iterator, and stays on its axis.
std::optional<int64_t> step_of(const Statement& statement, const Subscript& subscript) {
  const auto& [offset, scales, lookups] = subscript.position;
  if (scales.size() != 1 || !lookups.empty() || statement.is_padded(subscript)) return std::nullopt;
  const Size& step = scales.begin()->second;
  return step.is_number() && step.number() > 0 ? std::optional(step.number()) : std::nullopt;
}

Spread scaled(const Space& space, const Spread& integers, const Size& scale) {
  return scale == 1 ? integers : space.apply("Mul", {integers, space.size(scale)});
}

Spread sum(const Space& space, const std::vector<Spread>& terms) {
  Spread total = terms.empty() ? space.size(0) : terms[0];
  for (size_t i = 1; i < terms.size(); ++i) total = space.apply("Add", {total, terms[i]});
  return total;
}

// ONNX counts a negative index from the end, and in a flattened tensor one that is too large reaches the next
// row. So both become an index that no tensor has, and the run fails as Graft's does.
Spread failing_outside(const Space& space, const Spread& index, const Size& extent) {
  constexpr int64_t nowhere = int64_t{1} << 31U;
  const Spread is_before = space.apply("Less", {index, space.size(0)}, Type::boolean);
  const Spread is_after = space.apply("GreaterOrEqual", {index, space.size(extent)}, Type::boolean);
  return space.apply("Where", {space.apply("Or", {is_before, is_after}), space.size(nowhere), index});
}

}  // namespace

Spread Reads::position(const Position& position) {
  std::vector<Spread> terms;
  if (position.offset != 0) terms.push_back(space_.size(position.offset));
  for (const auto& [iterator, scale] : position.scales) {
    const Size& extent = space_.statement().extents[iterator];
    const Spread counts{.value = range(space_.net(), extent), .iterators = {iterator}};
    terms.push_back(scaled(space_, counts, scale));
  }
  for (const auto& [scale, source] : position.lookups) {
    const Spread looked_up = space_.as(Type::i64, load(source));
    terms.push_back(scaled(space_, looked_up, scale));
  }
  return sum(space_, terms);
}

Spread Reads::index(const Subscript& subscript) {
  Spread wanted = position(subscript.position);
  if (!subscript.position.lookups.empty()) return failing_outside(space_, wanted, subscript.extent);
  if (!space_.statement().is_padded(subscript)) return wanted;
  Spread held = space_.apply("Clip", {wanted, space_.size(0), space_.size(subscript.extent - 1)});
  const Spread is_inside = space_.apply("Equal", {wanted, held}, Type::boolean);
  is_inside_ = is_inside_ ? space_.apply("And", {*is_inside_, is_inside}) : is_inside;
  return held;
}

Spread Reads::address(const Access& access) {
  std::vector<Spread> terms;
  Size stride = 1;
  for (auto subscript = access.subscripts.rbegin(); subscript != access.subscripts.rend(); ++subscript) {
    terms.push_back(scaled(space_, index(*subscript), stride));
    stride = stride * subscript->extent;
  }
  return sum(space_, terms);
}

// The result has the index's axes in place of this one, and the index's iterators.
Spread Reads::gather(const Value& elements, size_t axis, const Spread& index) const {
  Sizes sizes = elements.sizes;
  const auto at = static_cast<int64_t>(axis);
  sizes.erase(sizes.begin() + at);
  sizes.insert(sizes.begin() + at, index.value.sizes.begin(), index.value.sizes.end());
  const Value gathered =
      space_.net().add("Gather", {elements, index.value}, elements.type, sizes, {{"axis", at}});
  return {.value = gathered, .iterators = index.iterators};
}

Spread Reads::load(const Access& access) {
  return load(access, space_.context().read(access.tensor, access.view()));
}

Spread Reads::load(const Access& access, Value elements) {
  Net& net = space_.net();
  const Statement& statement = space_.statement();
  // An iterator in two subscripts ties their axes together, so they cannot be taken one by one.
  if (!are_distinct(access.iterators())) {
    const Value flat = reshape(net, elements, {product(elements.sizes)});
    return gather(flat, 0, address(access));
  }

  Iterators iterators;
  for (size_t axis = access.subscripts.size(); axis-- > 0;) {
    const Subscript& subscript = access.subscripts[axis];
    const Size& start = subscript.position.offset;
    Spread taken;
    if (const auto run = statement.run_of(subscript)) {
      taken = {.value = slice(net, elements, axis, start, run->length), .iterators = run->iterators};
    } else if (const auto step = step_of(statement, subscript)) {
      const size_t iterator = subscript.position.scales.begin()->first;
      const Size& length = statement.extents[iterator];
      taken = {.value = slice(net, elements, axis, start, length, *step), .iterators = {iterator}};
    } else {
      taken = gather(elements, axis, index(subscript));
    }
    elements = taken.value;
    iterators = joined(taken.iterators, iterators);
  }
  return {.value = reshape(net, elements, statement.extents_of(iterators)), .iterators = iterators};
}

Spread Reads::masked(const Spread& value, const Spread& other) const {
  if (!is_inside_) return value;
  return space_.apply("Where", {*is_inside_, value, space_.as(value.value.type, other)});
}

}  // namespace graft::to_onnx
