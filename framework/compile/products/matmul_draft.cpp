#include "framework/compile/products/matmul_draft.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "framework/ir/assignment.h"
#include "framework/ir/matmul.h"
#include "framework/ir/product.h"

namespace graft::compile {

using namespace ir;

MatmulDraft::MatmulDraft(Assignment statement) : statement_(std::move(statement)) {}

std::optional<MatmulDraft> MatmulDraft::of(const Assignment& assignment, const Nodes& nodes) {
  if (assignment.engine != Engine::vector) return std::nullopt;
  const std::optional<Product> factors = as_product(assignment, nodes);
  if (!factors || has_padding(assignment, assignment.space)) return std::nullopt;
  if (!separates_its_iterators(assignment.target, assignment.space)) return std::nullopt;

  MatmulDraft draft({.space = assignment.space,
                     .target = assignment.target,
                     .accumulator = Accumulator::add,
                     .reset = assignment.reset,
                     .value = matmul_value(factors->a, factors->b, factors->factor),
                     .where = assignment.where});
  flatten_accesses(draft.statement_, nodes);
  draft.sort_iterators();
  const auto has = [&](Role role) { return !draft.iterators_as(role).empty(); };
  if (!has(Role::n) || !has(Role::k) || has(Role::unused)) return std::nullopt;
  if (!has(Role::m) && !draft.is_vector_times_large_weight(nodes)) return std::nullopt;
  return draft;
}

// Other matrices gain more from fusing: a small one is in the cache, and one that is trained shares a pass
// with its gradient and its update.
bool MatmulDraft::is_vector_times_large_weight(const Nodes& nodes) const {
  constexpr int64_t fewest_elements = int64_t{1} << 15;
  constexpr int64_t shortest_side = 64;
  if (!nodes[matrix(Operand::b).node].is_frozen_weight) return false;

  const std::vector<size_t> n = iterators_as(Role::n);
  if (n.size() != 1 || !iterators_as(Role::batch).empty() || !iterators_as(Role::alone).empty()) return false;
  const int64_t elements = product(statement_.space);
  const int64_t columns = statement_.space[n.front()];
  const bool is_large = elements >= fewest_elements && std::min(columns, elements / columns) >= shortest_side;
  return is_large && is_direct(Operand::b);
}

const Access& MatmulDraft::matrix(Operand operand) const {
  if (operand == Operand::c) return statement_.target;
  const auto [a, b] = matmul_operands(statement_.value);
  return operand == Operand::a ? a : b;
}

MatmulDraft::Role MatmulDraft::role(size_t iterator) const {
  const bool in_a = depends_on(matrix(Operand::a), iterator);
  const bool in_b = depends_on(matrix(Operand::b), iterator);
  if (depends_on(matrix(Operand::c), iterator)) {
    if (in_a == in_b) return Role::batch;
    return in_a ? Role::m : Role::n;
  }
  if (in_a && in_b) return Role::k;
  return in_a || in_b ? Role::alone : Role::unused;
}

std::vector<size_t> MatmulDraft::iterators_as(Role wanted) const {
  return iterators_where(statement_, [&](size_t i) { return statement_.space[i] > 1 && role(i) == wanted; });
}

// By role, and within a role as the result lies in memory, or else as A does.
void MatmulDraft::sort_iterators() {
  const auto stride_in = [&](Operand operand, size_t i) { return stride_along(matrix(operand), i); };
  // The result's unit stride must be along n. If it is along m, A and B change places.
  const auto has_unit_stride = [&](size_t i) { return stride_in(Operand::c, i) == 1; };
  if (std::ranges::any_of(iterators_as(Role::m), has_unit_stride)) {
    const auto [a, b] = matmul_operands(statement_.value);
    std::swap(a, b);
  }
  std::vector<size_t> order = iterators_of(statement_);
  std::vector<std::tuple<Role, int64_t, int64_t, size_t>> keys;
  keys.reserve(order.size());
  for (const size_t i : order)
    keys.emplace_back(role(i), -stride_in(Operand::c, i), -stride_in(Operand::a, i), i);
  std::ranges::sort(order, {}, [&](size_t i) { return keys[i]; });
  reorder_iterators(statement_, order);
  coalesce_iterators(statement_);
}

// Whether the k iterators could be merged into one, as far as this factor goes.
bool MatmulDraft::has_one_k_stride(const Access& factor) const {
  const std::vector<size_t> k = iterators_as(Role::k);
  for (size_t i = 1; i < k.size(); ++i) {
    const int64_t inner_span = stride_along(factor, k[i]) * statement_.space[k[i]];
    if (stride_along(factor, k[i - 1]) != inner_span) return false;
  }
  return true;
}

// Whether the elements along one role are neighbours, and such lines do not overlap.
bool MatmulDraft::lies_in_lines(const Access& matrix, Role along, Role across) const {
  const std::vector<size_t> line = iterators_as(along);
  const std::vector<size_t> lines = iterators_as(across);
  if (line.empty() || stride_along(matrix, line.back()) != 1) return false;
  // All k iterators end up as one. Of m and n, only the innermost stays in the matrix.
  const int64_t length =
      along == Role::k ? product(extents_of(line, statement_.space)) : statement_.space[line.back()];
  return lines.empty() || stride_along(matrix, lines.back()) >= length;
}

bool MatmulDraft::is_direct(Operand operand) const {
  const Access& access = matrix(operand);
  if (operand == Operand::c) return lies_in_lines(access, Role::n, Role::m);

  const auto is_used = [&](size_t i) { return depends_on(access, i); };
  if (std::ranges::any_of(iterators_as(Role::alone), is_used) || !has_one_k_stride(access)) return false;
  const Role own = operand == Operand::a ? Role::m : Role::n;
  return lies_in_lines(access, own, Role::k) || lies_in_lines(access, Role::k, own);
}

Assignment MatmulDraft::pack_factor(Operand factor, Nodes& nodes) {
  const auto [a, b] = matmul_operands(statement_.value);
  Access& stored = factor == Operand::a ? a : b;
  const std::vector<size_t> kept =
      iterators_where(statement_, [&](size_t i) { return depends_on(stored, i) && role(i) != Role::alone; });
  const std::vector<size_t> summed =
      iterators_where(statement_, [&](size_t i) { return depends_on(stored, i) && role(i) == Role::alone; });
  const Access dense = add_dense_temporary(nodes, stored.node, ".packed", statement_.space, kept);
  nodes[dense.node].type = ElementType::f32;

  Assignment pack{
      .space = statement_.space, .target = dense, .value = load(stored), .where = statement_.where};
  if (!summed.empty()) {
    pack.accumulator = Accumulator::add;
    pack.reset = true;
  }
  std::vector<size_t> order = kept;
  order.insert(order.end(), summed.begin(), summed.end());
  reorder_iterators(pack, order);

  stored = dense;
  for (const size_t i : summed) statement_.space[i] = 1;
  return pack;
}

Assignment MatmulDraft::pack_result(Nodes& nodes) {
  Access& stored = statement_.target;
  const std::vector<size_t> kept =
      iterators_where(statement_, [&](size_t i) { return depends_on(stored, i); });
  const Access dense = add_dense_temporary(nodes, stored.node, ".packed", statement_.space, kept);

  Assignment unpack{.space = statement_.space,
                    .target = stored,
                    .accumulator = Accumulator::add,
                    .reset = statement_.reset,
                    .value = load(dense),
                    .where = statement_.where};
  reorder_iterators(unpack, kept);
  if (unpack.reset && covers_target(unpack, nodes)) {
    unpack.accumulator = Accumulator::set;
    unpack.reset = false;
  }

  stored = dense;
  statement_.reset = true;
  return unpack;
}

Assignment MatmulDraft::finish(const Nodes& nodes) && {
  flatten_accesses(statement_, nodes);
  coalesce_iterators(statement_);
  const std::vector<size_t> rows = iterators_as(Role::m);
  if (rows.empty()) statement_.space.push_back(1);
  const size_t m = rows.empty() ? statement_.space.size() - 1 : rows.back();
  const size_t n = iterators_as(Role::n).back();
  const size_t k = iterators_as(Role::k).back();
  std::vector<size_t> order =
      iterators_where(statement_, [&](size_t i) { return i != m && i != n && i != k; });
  order.insert(order.end(), {m, n, k});
  reorder_iterators(statement_, order);
  statement_.engine = Engine::matmul;
  return std::move(statement_);
}

bool is_direct_matmul(const Assignment& assignment, const Nodes& nodes) {
  using enum MatmulDraft::Operand;
  const std::optional<MatmulDraft> draft = MatmulDraft::of(assignment, nodes);
  return draft && draft->is_direct(a) && draft->is_direct(b) && draft->is_direct(c);
}

}  // namespace graft::compile
