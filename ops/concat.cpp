#include "ops/concat.h"

#include "ops/detail/axes.h"
#include "ops/detail/common_type.h"
#include "ops/detail/whole_number.h"

namespace graft {
namespace {

using namespace detail;

// Where each element of an operand goes in the result.
struct Placement {
  Indices element;
  Indices destination;
};

// Copies the operands into a result that holds the background elsewhere.
Tensor assemble(const OpCall& call, const Shape& shape, ElementType type,
                const std::vector<Placement>& placements, ExactNumber background = 0) {
  const auto forward = [&](const Slots& s) {
    if (background != 0) s.v = whole_if_possible(background);
    size_t operand = 0;
    for (const auto& [element, destination] : placements)
      s.v.at(destination) = s.value(++operand).at(element);
  };
  const auto backprop = [&](const Slots& s) {
    size_t operand = 0;
    for (const auto& [element, destination] : placements)
      s.grad(++operand).at(element) += s.g.at(destination);
  };
  return call.rearrange({.shape = shape, .type = type, .forward = forward, .backprop = backprop});
}

void require_alike(OpCall& call, const std::vector<Tensor>& parts, std::optional<size_t> free_axis) {
  const Sizes expected = parts[0].sizes();
  for (const Tensor& part : parts) {
    call.require_rank(part, expected.size(), text("of rank ", expected.size(), ", like the first"));
    for (size_t axis = 0; axis < expected.size(); ++axis) {
      if (axis == free_axis) continue;
      call.require_equal(text("axis ", axis, " of '", part.name(), '\''), part.sizes()[axis], expected[axis]);
    }
  }
}

}  // namespace

Tensor concat(const std::vector<Tensor>& parts, int axis, Where where) {
  OpCall call("concat", parts, where);
  const size_t along = call.axis(parts[0], axis);
  require_alike(call, parts, along);
  std::vector<Placement> placements;
  Size length = 0;
  for (const Tensor& part : parts) {
    const Indices element = iterate(part.sizes());
    const Indices destination = replaced(element, along, {element[along] + length});
    placements.push_back({.element = element, .destination = destination});
    length = length + part.size(axis);
  }
  return assemble(call, parts[0].shape().replaced(axis, {length}), joined_type(parts), placements);
}

Tensor stack(const std::vector<Tensor>& parts, int axis, Where where) {
  OpCall call("stack", parts, where);
  require_alike(call, parts, std::nullopt);
  const Shape shape = with_new_axis(call, parts[0], axis, parts.size());
  const Indices element = iterate(parts[0].sizes());
  std::vector<Placement> placements(parts.size(), {.element = element, .destination = element});
  for (size_t i = 0; i < parts.size(); ++i) {
    Indices& destination = placements[i].destination;
    destination.insert(destination.begin() + static_cast<ptrdiff_t>(shape.position(axis)), i);
  }
  return assemble(call, shape, joined_type(parts), placements);
}

Tensor pad(const Tensor& t, const std::vector<Padding>& paddings, ExactNumber value, Where where) {
  OpCall call("pad", {t}, where);
  if (holds_integers(t.type()) && !holds_exactly(arithmetic_type(t.type()), value))
    call.fail(text("integers cannot be padded with ", exact_text(value)));
  const Indices element = iterate(t.sizes());
  Indices destination = element;
  Row axes = t.shape().axes();
  for (const auto& [axis, before, after] : paddings) {
    const size_t along = call.axis(t, axis);
    call.require_at_least("the padding before", before, 0);
    call.require_at_least("the padding after", after, 0);
    destination[along] = destination[along] + before;
    axes[along].size = before + axes[along].size + after;
  }
  const Placement placement{.element = element, .destination = destination};
  return assemble(call, with_axes(t.shape(), axes), t.type(), {placement}, value);
}

}  // namespace graft
