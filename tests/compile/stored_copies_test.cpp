// Values that are written straight to where a copy would take them.
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

Tensor projected(const Tensor& x, int64_t outputs) {
  return linear(x, random_param(x.graph(), plain_shape({outputs, x.size(-1).number()})));
}

// With queries, keys and values from one product, whose gradient is then made of three parts.
Tensor joined_heads(const Tensor& x, Dice& dice) {
  const int64_t heads = dice.between(1, 3);
  const int64_t width = dice.between(2, 5);
  std::vector<Tensor> parts = chunk(projected(x, 3 * heads * width), 3);
  for (Tensor& part : parts) part = swap_axes(unflatten(part, -1, {heads, width}), 1, 2);
  const Tensor mixed = attention(tanh(parts[0]), parts[1], parts[2], {.causal = dice.one_in(2)});
  return flatten(swap_axes(mixed, 1, 2), 2, 3);
}

// Of products, pointwise results, a maximum, a part that is also read elsewhere, and other concatenations.
Tensor joined_parts(const Tensor& x, Dice& dice, int depth = 2) {
  std::vector<Tensor> parts;
  for (int64_t count = dice.between(2, 3); count > 0; --count) {
    const int64_t kind = dice.below(5);
    if (kind == 0) {
      parts.push_back(max(x, {.axes = {-1}, .keep_axes = true}));
    } else if (kind == 1 && !parts.empty()) {
      parts.push_back(dice.one_in(2) ? parts.back() : sin(parts.back()));
    } else if (kind == 2 && depth > 0) {
      parts.push_back(joined_parts(x, dice, depth - 1));
    } else {
      parts.push_back(projected(x, dice.between(1, 5)));
    }
  }
  return concat(parts);
}

TEST(StoredCopies, EqualTheInterpreter) {
  constexpr int cases = 20;
  int changed = 0;
  expect_compiled_equals_interpreter(cases, [&](const Graph& g, Dice& dice) {
    const Tensor x =
        random_param(g, plain_shape({dice.between(1, 3), dice.between(2, 6), dice.between(2, 5)}));
    const Tensor joined = dice.one_in(2) ? joined_heads(x, dice) : joined_parts(x, dice);
    Outcome outcome = trained_once(sum(sin(projected(joined, 3))));
    if (g.options().backend != Backend::interpreter)
      changed += outcome.routine.code("stores") != outcome.routine.code("sink") ? 1 : 0;
    return outcome;
  });
  EXPECT_GT(changed, cases / 2);
}

}  // namespace
}  // namespace graft::test
