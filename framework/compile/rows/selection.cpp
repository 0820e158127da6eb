#include "framework/compile/rows/selection.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "framework/ir/assignment.h"
#include "framework/ir/product.h"

namespace graft::compile {
namespace {

using namespace ir;

Access without_subscript(Access access, size_t subscript) {
  access.subscripts.erase(access.subscripts.begin() + static_cast<ptrdiff_t>(subscript));
  return access;
}

std::optional<Selecting> selecting_by(size_t which, const Access& access, const Extents& space,
                                      const Nodes& nodes) {
  const Subscript& subscript = access.subscripts[which];
  std::optional<size_t> iterator;
  for (size_t i = 0; i < space.size(); ++i) {
    if (space[i] == 1 || !depends_on(subscript.index, i)) continue;
    if (iterator) return std::nullopt;
    iterator = i;
  }
  const int64_t count = iterator ? space[*iterator] : 1;
  if (count >= subscript.extent) return std::nullopt;
  if (subscript.stride <= 0 || is_padded(subscript, space)) return std::nullopt;

  const RowAxis axis{.stride = subscript.stride, .extent = subscript.extent};
  const Access rest = without_subscript(access, which);
  if (iterator && depends_on(rest, *iterator)) return std::nullopt;
  if (!stays_in_first_row(rest, axis, space, nodes)) return std::nullopt;

  Selecting found{.rows = {.count = count, .position = subscript.index}, .axis = axis, .subscript = which};
  std::vector<Index> renamed(space.size());
  if (iterator) {
    renamed[*iterator] = Index::iterator(0);
    found.number = Index::iterator(*iterator);
  }
  substitute(found.rows.position, renamed);
  return found;
}

// As in attention: a product of two computed values that also runs over all the rows a second time. A
// weight's gradient, whose width may equal the count of rows by chance, is told apart by its target.
bool pairs_rows_with_rows(const Assignment& statement, const Nodes& nodes) {
  const std::optional<Product> factors = as_product(statement, nodes);
  const auto is_computed = [&](const Access& each) { return nodes[each.node].storage == Storage::temporary; };
  return factors && is_computed(factors->a) && is_computed(factors->b) && is_computed(statement.target) &&
         std::ranges::count(statement.space, statement.space[0]) > 1;
}

bool looks_up_by_row(const Assignment& statement) {
  return any_part(statement, [](const Subscript& subscript) {
    return !subscript.index.lookups.empty() && depends_on(subscript.index, 0);
  });
}

}  // namespace

std::optional<Selecting> as_selecting(const Access& access, const Extents& space, const Nodes& nodes) {
  if (product(space) == 0) return std::nullopt;
  // From the last, where `select_rows` puts its subscript.
  for (size_t count = access.subscripts.size(); count > 0; --count) {
    if (std::optional<Selecting> found = selecting_by(count - 1, access, space, nodes)) return found;
  }
  return std::nullopt;
}

void move_to_selected_rows(Access& access, const Selecting& selecting, NodeId selected, const Extents& space,
                           const Nodes& nodes) {
  access.subscripts[selecting.subscript].index = selecting.number;
  // The statement's other accesses keep their subscripts, by which they too may be found to select.
  Assignment alone{.space = space, .target = std::move(access)};
  flatten_accesses(alone, nodes);
  access = std::move(alone.target);
  move_to_resized(access, selecting.axis, selected, nodes);
}

bool prepare_to_select(Assignment& statement, const Access& access, RowAxis axis, const Selection& rows,
                       const Nodes& nodes) {
  if (statement.engine != Engine::vector) return false;
  if (!merge_into_rows(statement, iterators_along(statement, access, axis, nodes))) return false;
  if (row_axis_of(access, statement.space, nodes) != axis) return false;
  // An index that is out of range must be reported, in whichever row it is.
  if (looks_up_by_row(statement)) return false;
  // Attention is left whole for its own pass, which never stores its weights. One query's are few.
  return rows.count == 1 || !pairs_rows_with_rows(statement, nodes);
}

void select_rows(Assignment& statement, const Selection& rows,
                 const std::function<bool(NodeId)>& holds_only_selected) {
  const int64_t extent = statement.space[0];
  const auto take_scale = [](Index& index) {
    return index.scales.empty() ? 0 : std::exchange(index.scales[0], 0);
  };
  const auto on_access = [&](Access& access) {
    if (holds_only_selected(access.node)) return;
    const int64_t stride = take_scale(access.subscripts.front().index);
    if (stride != 0)
      access.subscripts.push_back({.index = rows.position, .extent = extent, .stride = stride});
  };
  // So a row keeps its position, and its random numbers.
  const auto on_expr = [&](Expr& expr) {
    for (Index& index : expr.indices) index.add(rows.position, take_scale(index));
  };
  map(statement, Match{on_access, on_expr});
  statement.space[0] = rows.count;
}

void append_with_dense_operands(Assignment statement, Nodes& nodes, Code& out) {
  const bool is_copy = statement.value.is_load();
  for (Expr* operand : loads_in(statement.value)) {
    Access& read = operand->access;
    if (is_copy || !gathers(read) || has_padding(statement, statement.space)) continue;
    // The rows come first, and the rest lie as they did.
    std::vector<size_t> used = iterators_where(statement, [&](size_t i) { return depends_on(read, i); });
    std::ranges::stable_sort(used, {}, [&](size_t i) { return std::pair(i != 0, -stride_along(read, i)); });
    out.emplace_back(copy_operand(statement, read, used, nodes));
  }
  out.emplace_back(std::move(statement));
}

}  // namespace graft::compile
