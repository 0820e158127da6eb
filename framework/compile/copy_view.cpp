#include "framework/compile/copy_view.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <vector>

#include "framework/base/elements.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/ir/uses.h"

namespace graft::compile {
namespace {

using namespace ir;

// Whether a later load of the target is sure to give what the right side gives.
bool stores_unchanged(const Assignment& assignment, const Nodes& nodes) {
  const Expr& value = assignment.value;
  const ElementType type = nodes[assignment.target.node].type;
  if (value.is_load()) {
    // A narrow integer is not read in place of its i32 copy, which may serve as an index.
    const ElementType source = nodes[value.access.node].type;
    return source == type || (holds_floats(source) && holds_full_floats(type));
  }
  if (!value.is_constant()) return false;
  if (holds_floats(type)) return holds_full_floats(type);
  return gives_integer(value, nodes) && holds_exactly(type, exact_number(value));
}

// Cuts each iterator that runs across two digits of the address where they meet. With digits of 2 and 3,
// `y[i]` for i < 6 becomes `y[3 * i + j]` for i < 2, j < 3. `read` is a part of the reader, and changes too.
void split_at_digits(Assignment& reader, const Access& read, const Extents& digit_extents) {
  const Extents boundaries = row_major_strides(digit_extents);
  for (size_t i = 0; i < reader.space.size(); ++i) {
    const int64_t stride = stride_along(read, i);
    if (stride <= 0) continue;
    const auto is_crossed = [&](int64_t each) { return stride < each && each < stride * reader.space[i]; };
    const auto boundary = std::ranges::find_if(boundaries, is_crossed);
    if (boundary == boundaries.end() || *boundary % stride != 0) continue;
    const int64_t inner_extent = *boundary / stride;
    if (reader.space[i] % inner_extent == 0) split_iterator(reader, i, inner_extent);
  }
}

// Each digit of the address as an index of its own, if none carries into the next.
std::optional<std::vector<Index>> to_digits(const Index& position, const Extents& space,
                                            const Extents& digit_extents) {
  const Extents strides = row_major_strides(digit_extents);
  std::vector<Index> digits(strides.size());
  for (size_t digit = 0; digit < strides.size(); ++digit) {
    const auto digit_of = [&](int64_t number) { return number / strides[digit] % digit_extents[digit]; };
    digits[digit].offset = digit_of(position.offset);
    for (size_t i = 0; i < space.size(); ++i)
      digits[digit].scales.push_back(space[i] > 1 ? digit_of(position.scale(i)) : 0);
    const auto [low, high] = range(digits[digit], space);
    if (low < 0 || high >= digit_extents[digit]) return std::nullopt;
  }
  return digits;
}

}  // namespace

std::optional<CopyView> CopyView::of(const Assignment& assignment, const Nodes& nodes) {
  const NodeId node = assignment.target.node;
  if (assignment.accumulator != Accumulator::set || !stores_unchanged(assignment, nodes)) return std::nullopt;
  if (assignment.value.is_load() && gathers(assignment.value.access)) return std::nullopt;
  if (reads(assignment, node) || !covers_target(assignment, nodes)) return std::nullopt;
  const Index written = address(assignment.target);
  if (written.offset != 0 || !written.lookups.empty()) return std::nullopt;

  Assignment definition = assignment;
  if (definition.value.is_constant() && holds_floats(nodes[node].type))
    definition.value = constant(static_cast<float>(exact_number(definition.value)));
  std::vector<size_t> order = iterators_of(definition);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return written.scale(i); });
  reorder_iterators(definition, order);
  flatten_accesses(definition, nodes);
  coalesce_iterators(definition);
  return CopyView(std::move(definition));
}

bool CopyView::is_alias(const Nodes& nodes) const {
  if (!source().is_load()) return false;
  const Access& from = source().access;
  const Access& to = definition_.target;
  return nodes[from.node].elements() == nodes[to.node].elements() && from.subscripts == to.subscripts;
}

bool CopyView::transposes() const {
  if (!source().is_load() || definition_.space.empty()) return false;
  const size_t last_digit = definition_.space.size() - 1;
  return std::abs(stride_along(source().access, last_digit)) > 1;
}

bool CopyView::read_source(Assignment& reader, Expr& load) const {
  const Extents& digit_extents = definition_.space;
  split_at_digits(reader, load.access, digit_extents);
  const auto digits = to_digits(address(load.access), reader.space, digit_extents);
  if (!digits) return false;
  load = source();
  substitute(load, *digits);
  return true;
}

std::optional<Assignment> CopyView::redirect(Assignment statement) const {
  const NodeId node = definition_.target.node;
  if (has_padding(statement, statement.space)) return std::nullopt;

  // For the while, the target is a load like the others.
  statement.value = call(Op::first, std::move(statement.value), load(statement.target));
  for (Expr* each : loads_in(statement.value)) {
    if (each->access.node != node) continue;
    if (has_lookups(*each) || !read_source(statement, *each)) return std::nullopt;
  }
  statement.target = statement.value.right().access;
  statement.value = Expr(statement.value.left());

  if (mentions(statement, node)) return std::nullopt;  // It holds indices.
  return statement;
}

}  // namespace graft::compile
