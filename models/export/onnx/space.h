#pragma once

#include "models/export/onnx/context.h"

namespace graft::to_onnx {

/// What a part of a statement comes to at every iteration: a value with an axis for each iterator that the
/// part depends on. In `x[b, i] * s[b]`, the load of s is spread over b, and the product over b and i.
struct Spread {
  Value value;
  Iterators iterators;
};

/// One statement's iteration space, as arrays.
class Space {
 public:
  Space(Context& context, const Statement& statement);

  Context& context() const { return context_; }
  Net& net() const { return context_.net; }
  const Statement& statement() const { return statement_; }
  /// All iterators but those of extent 1, in the order that pointwise results have them.
  const Iterators& order() const { return order_; }
  /// Those of them that the target does not have.
  Iterators reduced_iterators() const { return without(order_, statement_.target.iterators()); }

  Spread number(double number) const { return {.value = net().number(number)}; }
  Spread size(const Size& size) const;
  Spread as(Type type, const Spread& spread) const;

  /// With an axis for each of these iterators, which include the spread's own.
  Value filled(const Spread& spread, const Iterators& iterators) const;
  /// A node that broadcasts its inputs. The result has the last one's type, unless another is given.
  Spread apply(const std::string& op, const std::vector<Spread>& inputs, std::optional<Type> type = {}) const;
  /// A Reduce node over these iterators, whether the spread depends on them or not.
  Spread reduce(const std::string& op, const Spread& spread, const Iterators& over) const;

 private:
  /// With its axes in the order of these iterators, and of size 1 for those that it lacks.
  Value broadcastable(const Spread& spread, const Iterators& iterators) const;

  Context& context_;
  const Statement& statement_;
  Iterators order_;
};

}  // namespace graft::to_onnx
