// Finds a sum of products, and sorts its iterators into MatMul's batch, rows, inner axis and columns.
//
//   y[b, o] += x[b, i] * w[o, i]      =>      MatMul(x, Transpose(w))
//
// An iterator that is reduced and that only one factor has is summed first.
#include "models/export/onnx/layout.h"
#include "models/export/onnx/patterns.h"
#include "models/export/onnx/translate_formula.h"

namespace graft::to_onnx {
namespace {

// Where padding skips an iteration, the factor is 0.
Spread factor(const Space& space, const Formula& formula) {
  Reads reads(space);
  const Spread value = space.as(Type::f32, translate_formula(formula, reads));
  return reads.masked(value, space.number(0));
}

// With the iterators in this order, and an axis for each group of them.
Value grouped(const Space& space, const Spread& spread, const std::vector<Iterators>& groups) {
  Iterators order;
  Sizes sizes;
  for (const Iterators& group : groups) {
    order = joined(order, group);
    sizes.push_back(product(space.statement().extents_of(group)));
  }
  return reshape(space.net(), space.filled(spread, order), sizes);
}

// A group for each of the singles, and then the rest.
std::vector<Iterators> singly_then(const Iterators& singles, const std::vector<Iterators>& rest) {
  std::vector<Iterators> groups;
  for (const size_t iterator : singles) groups.push_back({iterator});
  groups.insert(groups.end(), rest.begin(), rest.end());
  return groups;
}

}  // namespace

std::optional<Spread> match_matmul(const Space& space) {
  const Statement& statement = space.statement();
  const Iterators kept = distinct(statement.target.iterators());
  const Iterators reduced = space.reduced_iterators();
  const bool adds_products =
      statement.accumulator == ir::Accumulator::add && statement.value.op == ir::Op::mul;
  if (!adds_products || reduced.empty()) return std::nullopt;

  Spread a = factor(space, statement.value.args[0]);
  Spread b = factor(space, statement.value.args[1]);
  const Iterators batch = shared(shared(kept, a.iterators), b.iterators);
  const Iterators of_either = joined(a.iterators, b.iterators);
  const Iterators free = without(shared(kept, of_either), batch);
  if (free.empty()) return std::nullopt;  // Dot products are better off as Mul and ReduceSum.
  if (has(b.iterators, free[0])) std::swap(a, b);

  const Iterators rows = shared(free, a.iterators);
  const Iterators columns = shared(free, b.iterators);
  const Iterators inner = shared(shared(a.iterators, b.iterators), reduced);
  a = space.reduce("ReduceSum", a, without(reduced, b.iterators));
  b = space.reduce("ReduceSum", b, without(shared(reduced, b.iterators), inner));

  // MatMul broadcasts a plain matrix over all the other side's leading axes, so those need not be merged.
  const auto left_axes = batch.empty() ? singly_then(rows, {inner}) : singly_then(batch, {rows, inner});
  const Value left = grouped(space, a, left_axes);
  const Value right = grouped(space, b, singly_then(batch, {inner, columns}));
  Sizes sizes = left.sizes;
  sizes.back() = right.sizes.back();
  const Iterators iterators = joined(joined(batch, rows), columns);
  const Value result = space.net().add("MatMul", {left, right}, Type::f32, sizes);
  return Spread{.value = reshape(space.net(), result, statement.extents_of(iterators)),
                .iterators = iterators};
}

}  // namespace graft::to_onnx
