#include "framework/compile/attention/attention_form.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/ir/attention.h"
#include "framework/ir/integers.h"
#include "framework/ir/matmul.h"
#include "framework/ir/product.h"

namespace graft::compile {
namespace {

using namespace ir;

// Backprop multiplies the scores again. With wider heads, that costs more than keeping them.
constexpr int64_t widest_head = 256;
// A strip counts positions in floats, which hold the integers below this exactly.
constexpr int64_t position_limit = int64_t{1} << 24;

bool has_plain_indices(const Assignment& statement) {
  const auto is_far_position = [&](const Expr& expr) {
    if (expr.op != Op::position) return false;
    const auto [low, high] = range(expr.indices.front(), statement.space);
    return has_lookups(expr) || std::max(-low, high) + (high - low) >= position_limit;
  };
  const auto is_gather_or_reversal = [](const Access& access) {
    return gathers(access) || std::ranges::any_of(address(access).scales, [](int64_t s) { return s < 0; });
  };
  return !has_padding(statement, statement.space) && !any_part(statement, is_far_position) &&
         !any_part(statement, is_gather_or_reversal);
}

// Cuts the iterator that runs across this stride of the address in two.
void split_at_stride(Assignment& statement, Index& address, int64_t stride) {
  for (size_t i = 0; i < statement.space.size(); ++i) {
    const int64_t own = address.scale(i);
    if (own == 0 || own >= stride || stride >= own * statement.space[i]) continue;
    if (stride % own != 0 || statement.space[i] % (stride / own) != 0) continue;
    split_iterator(statement, i, stride / own);
    address.scales.insert(address.scales.begin() + static_cast<ptrdiff_t>(i), stride);
    return;
  }
}

size_t add_unused_iterator(Assignment& statement) {
  statement.space.push_back(1);
  return statement.space.size() - 1;
}

// Whether the access is a matrix of the width and `position` that a matmul can use, and has no `other`.
bool is_head_matrix(const Access& access, size_t position, size_t other, size_t width) {
  const bool has_unit_stride = stride_along(access, width) == 1 || stride_along(access, position) == 1;
  return depends_on(access, width) && !depends_on(access, other) && has_unit_stride;
}

// The statement with a plain product in place of each `nonzero_mul` of two loads.
Assignment with_plain_products(Assignment statement) {
  map(statement.value, [](Expr& expr) {
    if (expr.op == Op::nonzero_mul && expr.left().is_load() && expr.right().is_load()) expr.op = Op::mul;
  });
  return statement;
}

bool take_product_form(Assignment& statement, const Nodes& nodes) {
  const AttentionIterators iterators(statement.space);
  const auto is_by_query = [&](const Access& access) {
    return has_queries(access, statement.space) &&
           is_head_matrix(access, iterators.query, iterators.key, iterators.width);
  };
  const auto is_by_key = [&](const Access& access) {
    return depends_on(access, iterators.key) &&
           is_head_matrix(access, iterators.key, iterators.query, iterators.width);
  };
  const bool skips_zeros = any_part(statement.value, [](const Expr& e) { return e.op == Op::nonzero_mul; });
  if (skips_zeros) statement = with_plain_products(std::move(statement));
  const Product factors = as_product(statement, nodes).value();
  Access a = factors.a;
  Access b = factors.b;
  const AttentionStep step = attention_step(statement);
  const bool is_swapped = step == AttentionStep::scores ? is_by_key(b) : depends_on(a, iterators.width);
  if (is_swapped) std::swap(a, b);
  statement.value = matmul_value(a, b, factors.factor);
  statement.accumulator = Accumulator::add;

  if (skips_zeros) {
    statement.value.left().op = Op::nonzero_mul;
    const bool has_dense_rows =
        stride_along(statement.target, iterators.width) == 1 && stride_along(b, iterators.width) == 1;
    if (step != AttentionStep::to_queries || is_swapped || !has_dense_rows) return false;
  }
  if (step == AttentionStep::scores) return is_by_key(a) && is_by_query(b);
  if (step == AttentionStep::to_queries) return is_by_query(statement.target) && is_by_key(b);
  return step == AttentionStep::to_keys && is_by_key(statement.target) && is_by_query(b);
}

bool take_pointwise_form(Assignment& statement, const Nodes& nodes) {
  const AccumulatorInfo& accumulator = accumulator_info(statement.accumulator);
  if (!is_injective(statement.target, statement.space)) {
    // Threads may add to copies of any target but a row.
    const bool adds = statement.accumulator == Accumulator::add || statement.accumulator == Accumulator::sub;
    return adds || is_attention_row(statement.target, statement.space);
  }
  if (statement.reset && covers_target(statement, nodes)) {
    statement.value = call(accumulator.op, constant(accumulator.neutral), std::move(statement.value));
    statement.accumulator = Accumulator::set;
    statement.reset = false;
  }
  return true;
}

}  // namespace

Alignment align_with(const CommonNode& common, const Assignment& statement, const Access& access,
                     const Nodes& nodes) {
  if (statement.engine != Engine::vector || product(statement.space) == 0) return {};
  if (!has_plain_indices(statement) || has_lookups(access)) return {};
  Assignment aligned = statement;
  Index own = address(access);
  if (own.offset != common.address.offset) return {};
  for (size_t axis = 0; axis < common.axes.size(); ++axis)
    split_at_stride(aligned, own, common.address.scale(axis));
  const auto with_stride = [&](int64_t stride) {
    return iterators_where(aligned, [&](size_t i) { return aligned.space[i] > 1 && own.scale(i) == stride; });
  };

  std::vector<size_t> order;
  for (size_t axis = 0; axis < common.axes.size(); ++axis) {
    if (common.axes[axis] == 1) {
      order.push_back(add_unused_iterator(aligned));
      continue;
    }
    const std::vector<size_t> found = with_stride(common.address.scale(axis));
    if (found.size() != 1) return {};
    const int64_t extent = aligned.space[found.front()];
    if (common.axes[axis] % extent != 0) return {};
    if (extent < common.axes[axis]) return {.finer = {{.axis = axis, .inner_extent = extent}}};
    order.push_back(found.front());
  }
  const std::vector<size_t> widths = with_stride(0);
  order.push_back(widths.empty() ? add_unused_iterator(aligned) : widths.front());
  const int64_t width = aligned.space[order.back()];
  if (product(aligned.space) != product(common.axes) * width) return {};
  if (width > widest_head || (width > 1 && !as_product(with_plain_products(aligned), nodes))) return {};
  reorder_iterators(aligned, order);
  return {.statement = std::move(aligned)};
}

bool take_attention_form(Assignment& statement, const Nodes& nodes) {
  if (!holds_full_floats(nodes[statement.target.node].type) || needs_64_bits(statement, nodes)) return false;
  if (!separates_its_iterators(statement.target, statement.space)) return false;
  statement.engine = Engine::attention;
  const bool is_product = statement.space[AttentionIterators(statement.space).width] > 1;
  return is_product ? take_product_form(statement, nodes) : take_pointwise_form(statement, nodes);
}

}  // namespace graft::compile
