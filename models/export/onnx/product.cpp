#include "models/export/onnx/evaluate.h"
#include "models/export/onnx/layout.h"
#include "models/export/onnx/patterns.h"

namespace graft::to_onnx {
namespace {

Spread factor(const Space& space, const Formula& formula) {
  Reads reads(space);
  const Spread value = space.as(Type::f32, evaluate(formula, reads));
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

std::vector<Iterators> singly_then(const Iterators& singles, const std::vector<Iterators>& rest) {
  std::vector<Iterators> groups;
  for (const size_t iterator : singles) groups.push_back({iterator});
  groups.insert(groups.end(), rest.begin(), rest.end());
  return groups;
}

}  // namespace

std::optional<Spread> as_product(const Space& space) {
  const Statement& statement = space.statement();
  const Iterators kept = joined(statement.target.iterators(), {});
  const Iterators reduced = without(space.order(), kept);
  if (statement.accumulator != ir::Accumulator::add || statement.value.op != ir::Op::mul || reduced.empty())
    return std::nullopt;
  Spread a = factor(space, statement.value.args[0]);
  Spread b = factor(space, statement.value.args[1]);
  const Iterators batch = shared(shared(kept, a.iterators), b.iterators);
  const Iterators free = without(shared(kept, joined(a.iterators, b.iterators)), batch);
  if (free.empty()) return std::nullopt;  // Dot products are better off as Mul and ReduceSum.
  if (has(b.iterators, free[0])) std::swap(a, b);

  const Iterators rows = shared(free, a.iterators);
  const Iterators columns = shared(free, b.iterators);
  const Iterators inner = shared(shared(a.iterators, b.iterators), reduced);
  a = space.reduce("ReduceSum", a, without(reduced, b.iterators));
  b = space.reduce("ReduceSum", b, without(shared(reduced, b.iterators), inner));

  // MatMul broadcasts a plain matrix over all the other side's leading axes, so those need not be merged.
  const Value left =
      grouped(space, a, batch.empty() ? singly_then(rows, {inner}) : singly_then(batch, {rows, inner}));
  const Value right = grouped(space, b, singly_then(batch, {inner, columns}));
  Sizes sizes = left.sizes;
  sizes.back() = right.sizes.back();
  const Iterators iterators = joined(joined(batch, rows), columns);
  const Value result = space.net().add("MatMul", {left, right}, Type::f32, sizes);
  return Spread{reshape(space.net(), result, statement.extents_of(iterators)), iterators};
}

}  // namespace graft::to_onnx
