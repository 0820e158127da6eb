#include "models/export/onnx/space.h"

#include <algorithm>

#include "models/export/onnx/casts.h"
#include "models/export/onnx/layout.h"
#include "models/export/onnx/sizes.h"

namespace graft::to_onnx {
namespace {

// The operand with the most iterators is likely the largest, and so the one not to transpose.
void widen(Iterators& widest, const Formula& formula) {
  const Iterators own = distinct(formula.access.iterators());
  if (own.size() > widest.size()) widest = own;
  for (const Formula& arg : formula.args) widen(widest, arg);
}

int64_t axis_of(const Iterators& iterators, size_t iterator) {
  return std::ranges::find(iterators, iterator) - iterators.begin();
}

// Runtimes add one term after the other, so the error of a long sum in f32 grows with its length.
Value sum(Net& net, const Value& terms, const Value& axes, const Sizes& sizes, const Size& count) {
  constexpr int64_t max_f32_terms = 1024;
  const bool is_short = count.is_number() && count.number() <= max_f32_terms;
  const Type type = is_short ? terms.type : Type::f64;
  const Value total = net.add("ReduceSum", {cast(net, terms, type), axes}, type, sizes);
  return cast(net, total, terms.type);
}

// ONNX Runtime's ReduceMax and ReduceMin pass over NaN. A sum of magnitudes is NaN just where one of them is.
Value extreme(Net& net, const std::string& op, const Value& terms, const Value& axes, const Sizes& sizes) {
  const Value best = net.add(op, {terms, axes}, Type::f32, sizes);
  const Value magnitude = net.add("ReduceL1", {terms, axes}, Type::f32, sizes);
  const Value has_nan = net.add("IsNaN", {magnitude}, Type::boolean, sizes);
  return net.add("Where", {has_nan, magnitude, best}, Type::f32, sizes);
}

Value reduce_axes(Net& net, const std::string& op, const Value& terms, const Integers& axes) {
  Sizes sizes = terms.sizes;
  Size count = 1;
  for (const int64_t axis : axes) {
    count = count * sizes[axis];
    sizes[axis] = 1;
  }
  const Value list = net.integers(axes);
  if (terms.type != Type::f32 || op == "ReduceProd") return net.add(op, {terms, list}, terms.type, sizes);
  return op == "ReduceSum" ? sum(net, terms, list, sizes, count) : extreme(net, op, terms, list, sizes);
}

}  // namespace

Space::Space(Context& context, const Statement& statement)
    : context_(context), statement_(statement), order_(distinct(statement.target.iterators())) {
  widen(order_, statement.value);
  for (size_t iterator = 0; iterator < statement.extents.size(); ++iterator) {
    if (statement.extents[iterator] != 1 && !has(order_, iterator)) order_.push_back(iterator);
  }
}

Spread Space::size(const Size& size) const { return {.value = size_value(net(), size)}; }

Spread Space::as(Type type, const Spread& spread) const {
  return {.value = cast(net(), spread.value, type), .iterators = spread.iterators};
}

Value Space::broadcastable(const Spread& spread, const Iterators& iterators) const {
  Integers axes;
  Sizes sizes;
  for (const size_t iterator : iterators) {
    const bool is_own = has(spread.iterators, iterator);
    if (is_own) axes.push_back(axis_of(spread.iterators, iterator));
    // Leading axes of size 1 are implied.
    if (!axes.empty()) sizes.push_back(is_own ? statement_.extents[iterator] : 1);
  }
  return reshape(net(), transpose(net(), spread.value, axes), sizes);
}

Value Space::filled(const Spread& spread, const Iterators& iterators) const {
  return expand(net(), broadcastable(spread, iterators), statement_.extents_of(iterators));
}

Spread Space::apply(const std::string& op, const std::vector<Spread>& inputs,
                    std::optional<Type> type) const {
  Iterators iterators;
  for (const Spread& input : inputs) iterators = joined(iterators, input.iterators);
  iterators = shared(order_, iterators);
  Values values;
  for (const Spread& input : inputs) values.push_back(broadcastable(input, iterators));
  const Type result_type = type.value_or(values.back().type);
  return {.value = net().add(op, values, result_type, statement_.extents_of(iterators)),
          .iterators = iterators};
}

// Kept axes cost nothing: they are reshaped away, and a later broadcast undoes that.
Spread Space::reduce(const std::string& op, const Spread& spread, const Iterators& over) const {
  if (over.empty()) return spread;
  const Iterators all = joined(spread.iterators, over);
  Integers axes;
  for (const size_t iterator : over) axes.push_back(axis_of(all, iterator));
  const Value reduced = reduce_axes(net(), op, filled(spread, all), axes);
  const Iterators kept = without(all, over);
  return {.value = reshape(net(), reduced, statement_.extents_of(kept)), .iterators = kept};
}

}  // namespace graft::to_onnx
