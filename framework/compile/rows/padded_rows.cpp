#include "framework/compile/rows/padded_rows.h"

#include <algorithm>
#include <utility>

#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"

namespace graft::compile {
namespace {

using namespace ir;

bool can_overflow(Op op) {
  return op == Op::add || op == Op::sub || op == Op::mul || op == Op::nonzero_mul || op == Op::mul_add ||
         op == Op::pow || op == Op::neg || op == Op::abs || is_floored_division(op);
}

}  // namespace

std::optional<PaddedAxis> padded_axis(const Node& node, const RealCounts& counts) {
  const auto axis = std::ranges::find_if(node.dims, [&](int64_t extent) { return counts.contains(extent); });
  if (axis == node.dims.end()) return std::nullopt;
  return PaddedAxis{.blocks = product({node.dims.begin(), axis}),
                    .rows = *axis,
                    .row_elements = product({axis + 1, node.dims.end()})};
}

bool is_plain_lookup(const Index& index) {
  if (index.lookups.size() != 1) return false;
  const Lookup& lookup = index.lookups.front();
  return index == Index{.lookups = {lookup}} && lookup.scale == 1 && !has_lookups(lookup.source);
}

PaddedRows::PaddedRows(const Assignment& assignment, const Nodes& nodes, const RealCounts& counts)
    : assignment_(assignment),
      nodes_(nodes),
      counts_(counts),
      iterators_(
          iterators_where(assignment, [&](size_t i) { return counts.contains(assignment.space[i]); })) {}

bool PaddedRows::can_be_masked() const {
  if (iterators_.size() > 1) return false;
  if (any_part(assignment_, [&](const Access& access) { return !goes_by_rows(access); })) return false;
  // An overflow in the padding would be an error that the real rows do not have.
  const auto may_overflow = [&](const Expr& expr) {
    return expr.on_integers && can_overflow(expr.op) && vary(expr);
  };
  return !any_part(assignment_.value, may_overflow);
}

bool PaddedRows::run_along(const Access& access) const {
  return std::ranges::any_of(access.subscripts, [&](const Subscript& each) { return is_the_row(each); });
}

bool PaddedRows::keep_to_padding(const Access& access) const {
  return std::ranges::any_of(
      access.subscripts, [&](const Subscript& each) { return counts_.contains(each.extent) && vary(each); });
}

Expr PaddedRows::masked(Expr value, Expr number) const {
  const size_t row = iterators_.front();
  const Expr position{.op = Op::position, .indices = {Index::iterator(row)}};
  const Expr is_real =
      call_on_integers(Op::less, position, load({.node = counts_.at(assignment_.space[row])}));
  const bool on_integers = gives_integer(value, nodes_) && gives_integer(number, nodes_);
  Expr result = call(Op::select, is_real, std::move(value), std::move(number));
  result.on_integers = on_integers;
  result.is_i64 = on_integers && has_i64_argument(result, nodes_);
  return result;
}

bool PaddedRows::is_the_row(const Subscript& subscript) const {
  return exist() && subscript.index == Index::iterator(iterators_.front()) &&
         subscript.extent == assignment_.space[iterators_.front()];
}

// The node's padded axis must be one subscript, and no other may depend on padding but by a plain lookup.
bool PaddedRows::goes_by_rows(const Access& access) const {
  const std::optional<PaddedAxis> axis = padded_axis(nodes_[access.node], counts_);
  size_t padded_subscripts = 0;
  for (const Subscript& subscript : access.subscripts) {
    const bool is_plain = is_plain_lookup(subscript.index);
    if (counts_.contains(subscript.extent)) {
      ++padded_subscripts;
      if (!axis || subscript.extent != axis->rows || subscript.stride != axis->row_elements) return false;
      if (!is_plain && !is_the_row(subscript)) return false;
    } else if (!is_plain && (vary(subscript) || looks_up_in_padded(subscript))) {
      return false;
    }
  }
  return padded_subscripts == (axis ? 1U : 0U);
}

bool PaddedRows::looks_up_in_padded(const Subscript& subscript) const {
  return any_part(subscript,
                  [&](const NodeId& node) { return padded_axis(nodes_[node], counts_).has_value(); });
}

}  // namespace graft::compile
