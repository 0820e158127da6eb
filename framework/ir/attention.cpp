#include "framework/ir/attention.h"

#include <algorithm>

#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"

namespace graft::ir {
namespace {

// Whether some position moves with one iterator, and not with the other.
bool has_position(const Expr& expr, size_t with, size_t without) {
  return any_part(expr, [&](const Expr& leaf) {
    if (leaf.op != Op::position) return false;
    return leaf.indices.front().scale(with) != 0 && leaf.indices.front().scale(without) == 0;
  });
}

bool compares_positions(const Code& statements, size_t query, size_t key) {
  return any_part(statements, [&](const Expr& expr) {
    return is_comparison(expr.op) && has_position(expr, query, key) && has_position(expr, key, query);
  });
}

}  // namespace

AttentionStep attention_step(const Assignment& statement) {
  const AttentionIterators iterators(statement.space);
  if (statement.space[iterators.key] == 1) return AttentionStep::row;
  if (statement.space[iterators.width] == 1) return AttentionStep::pointwise;
  if (!depends_on(statement.target, iterators.width)) return AttentionStep::scores;
  return depends_on(statement.target, iterators.key) ? AttentionStep::to_keys : AttentionStep::to_queries;
}

bool skips_zero_weights(const Assignment& statement) {
  return attention_step(statement) == AttentionStep::to_queries &&
         statement.value.left().op == Op::nonzero_mul;
}

bool has_queries(const Access& access, const Extents& space) {
  const size_t query = AttentionIterators(space).query;
  return space[query] == 1 || depends_on(access, query);
}

bool is_attention_row(const Access& access, const Extents& space) {
  const AttentionIterators iterators(space);
  for (size_t axis = 0; axis < iterators.query; ++axis) {
    if (!depends_on(access, axis)) return false;
  }
  return has_queries(access, space) && !depends_on(access, iterators.key) &&
         !depends_on(access, iterators.width);
}

int64_t Attention::outer_points() const { return product(extents_of(outer_axes, space)); }

int64_t Attention::inner_points() const { return product(extents_of(inner_axes, space)); }

bool Attention::is_shared(const Access& target) const {
  const auto has = [&](size_t axis) { return depends_on(target, axis); };
  return !has_queries(target, space) || !std::ranges::all_of(inner_axes, has);
}

bool Attention::has_one_owner(const Access& target) const {
  const auto has = [&](size_t axis) { return depends_on(target, axis); };
  if (!is_shared(target)) return !has(iterators.key);
  return !has(iterators.query) && std::ranges::none_of(inner_axes, has);
}

bool is_attention(const Statement& statement) {
  const auto* section = statement.as<Section>();
  const auto* first =
      section == nullptr || section->body.empty() ? nullptr : section->body.front().as<Assignment>();
  return first != nullptr && first->engine == Engine::attention;
}

Attention attention_of(const Code& statements) {
  // A row comes only after the statement that sums into it, so the first has all the keys.
  const Extents& space = std::get<Assignment>(statements.front()).space;
  Attention form{.space = space, .iterators = AttentionIterators(space)};
  form.space[form.iterators.width] = 1;
  for (size_t axis = 0; axis < form.iterators.query; ++axis) {
    const auto has_it = [&](const Statement& each) {
      return depends_on(each.as<Assignment>()->target, axis);
    };
    std::vector<size_t>& axes = std::ranges::all_of(statements, has_it) ? form.outer_axes : form.inner_axes;
    axes.push_back(axis);
  }
  form.is_causal = compares_positions(statements, form.iterators.query, form.iterators.key);
  form.reads_only_visible_keys = std::ranges::any_of(
      statements, [](const Statement& each) { return skips_zero_weights(*each.as<Assignment>()); });
  return form;
}

}  // namespace graft::ir
