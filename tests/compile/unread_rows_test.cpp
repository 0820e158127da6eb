// Rows that nothing reads, and rows in which a gradient is 0.
#include <sstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "framework/base/error.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// Tokens are [n, length, width].
constexpr int token_axis = 1;

Tensor dense(const Tensor& x, int64_t outputs) {
  const Graph g = x.graph();
  const Tensor weight = random_param(g, plain_shape({outputs, x.size(-1).number()}));
  return linear(x, weight, random_param(g, plain_shape({outputs})));
}

Tensor attend(const Tensor& x, Dice& dice) {
  const auto heads = [&] { return swap_axes(unflatten(dense(x, 4), -1, {2, 2}), 1, 2); };
  const Tensor queries = heads();
  const Tensor keys = heads();
  const Tensor values = heads();
  const AttentionOptions options{.causal = dice.one_in(2), .dropout = 0.2, .mode = Mode::train};
  return dense(flatten(swap_axes(attention(queries, keys, values, options), 1, 2), 2, 3),
               x.size(-1).number());
}

// Most work row by row. The last few do not, and must stop the rewrite.
Tensor random_token_layer(const Tensor& x, Dice& dice) {
  const int64_t width = x.size(-1).number();
  switch (dice.below(11)) {
    case 0:
      return layer_norm(x, random_param(x.graph(), plain_shape({width})));
    case 1:
      return x + dense(gelu(dense(rms_norm(x), 5)), width);
    case 2:
      return dropout(x, 0.3, Mode::train);
    case 3:
      return softmax(x) * relu(x);
    case 4:
      return x + random_param(x.graph(), plain_shape({x.size(token_axis).number(), width}));
    case 5:
      return concat({slice(x, -1, {.start = 1}), tanh(slice(x, -1, {.stop = 1}))});
    case 6:
      return linear(x, random_param(x.graph(), plain_shape({width, width}))) +
             linear(tanh(x), random_param(x.graph(), plain_shape({width, width})));
    case 7:
      return x + attend(x, dice);
    case 8:
      return x - mean(x, {.axes = {token_axis}, .keep_axes = true});
    case 9:
      return flip(x, token_axis) * x;
    default:
      return softmax(x, token_axis);
  }
}

// Some are drawn twice.
Tensor random_rows(const Graph& g, Dice& dice, int64_t rows) {
  std::vector<int32_t> ids(static_cast<size_t>(dice.between(1, rows)));
  for (int32_t& id : ids) id = static_cast<int32_t>(dice.below(rows));
  const Tensor numbers = g.constant(plain_shape({std::ssize(ids)}), ids);
  return dice.one_in(2) ? numbers : (rows - 1) - numbers;
}

Tensor random_selection(const Tensor& x, Dice& dice) {
  const Graph g = x.graph();
  const int64_t length = x.size(token_axis).number();
  const int64_t position = dice.below(length);
  switch (dice.below(7)) {
    case 0:
      return pick(x, token_axis, position);
    case 1:
      return slice(x, token_axis, {.start = position, .step = dice.between(1, 2)});
    case 2:
      return slice_at(x, token_axis,
                      g.symbol(text("start", dice.below(1 << 30)), static_cast<int32_t>(position)),
                      dice.between(1, length - position));
    case 3:
      return pick(x, 0, -1);
    case 4:
      return pick(pick(x, token_axis, position), -1, 1);
    default:
      return embedding(flatten(x, 0, 1), random_rows(g, dice, x.size(0).number() * length));
  }
}

TEST(UnreadRows, SkippingThemEqualsTheInterpreter) {
  constexpr int cases = 40;
  int narrowed = 0;
  expect_compiled_equals_interpreter(cases, [&](const Graph& g, Dice& dice) {
    const Tensor first =
        random_param(g, plain_shape({dice.between(1, 3), dice.between(1, 7), dice.between(2, 6)}));
    Tensor x = first;
    for (int64_t layers = dice.between(1, 4); layers > 0; --layers) x = random_token_layer(x, dice);
    const Tensor picked = random_selection(x, dice);
    Tensor loss = sum(sin(picked));
    if (dice.one_in(5)) loss = loss + sum(cos(random_selection(x, dice)));

    Outcome outcome = trained_once(loss);
    if (g.options().backend != Backend::interpreter)
      narrowed += outcome.routine.code("rows").find(".rows") != std::string::npos ? 1 : 0;
    return outcome;
  });
  EXPECT_GT(narrowed, cases / 2);
}

class PickedTokens : public testing::Test {
 protected:
  // The MLP's width, 53, stands for all of its work.
  static Tensor mlp(const Tensor& x) { return x + dense(gelu(dense(layer_norm(x), 53)), 4); }
  // Those statements.
  static std::string mlp_work(const Routine& routine) {
    std::istringstream code(routine.code("rows"));
    std::string found;
    for (std::string line; std::getline(code, line);) {
      if (line.find("< 53") != std::string::npos) found += line + '\n';
    }
    return found;
  }

  Graph g{{.seed = 1, .checked = true}};
  Tensor tokens = random_param(g, plain_shape({3, 11, 4}));
};

TEST_F(PickedTokens, AClassifierComputesOnlyItsFirstTokenInTheLastLayer) {
  Dice dice(0);
  const Tensor states = mlp(tokens + attend(tokens, dice));
  const Routine step = g.compile(grad_update(sum(square(pick(states, token_axis, 0)))));
  EXPECT_THAT(mlp_work(step), AllOf(HasSubstr("< 3"), Not(HasSubstr("< 11"))));
  EXPECT_THAT(step.code("rows"), Not(testing::ContainsRegex("< 11, [a-z] < 11"))) << "one query is enough";
}

TEST_F(PickedTokens, AGatherMovesAheadOfTheMlpAndStillRefusesABadRow) {
  const Tensor rows = g.labels("rows", plain_shape({7}));
  Routine step = g.compile(grad_update(sum(square(embedding(flatten(mlp(tokens), 0, 1), rows)))));
  EXPECT_THAT(mlp_work(step), AllOf(HasSubstr("< 7"), Not(HasSubstr("< 11")), Not(HasSubstr("< 33"))));
  const std::vector<int32_t> bad{0, 1, 2, 33, 4, 5, 6};
  EXPECT_THAT([&] { step.run({{rows, bad}}); }, testing::ThrowsMessage<Error>(HasSubstr("out of range")));
}

TEST_F(PickedTokens, AsManyTokensAsAWidthAreNotTakenForAttention) {
  const Tensor states = mlp(random_param(g, plain_shape({53, 4})));
  const Routine step =
      g.compile(grad_update(sum(square(embedding(states, g.labels("rows", plain_shape({7})))))));
  EXPECT_THAT(mlp_work(step), Not(testing::ContainsRegex("< 53(, [a-z] < 4)?, [a-z] < 53")));
}

TEST_F(PickedTokens, TheRowsMayBeWorkedOutAfterTheTrunk) {
  const Tensor states = flatten(mlp(tokens), 0, 1);
  const Tensor lasts = 11 * arange(g, plain_shape({3})) + g.labels("lengths", plain_shape({3})) - 1;
  const Routine step = g.compile(grad_update(sum(square(embedding(states, lasts)))));
  EXPECT_THAT(mlp_work(step), AllOf(HasSubstr("< 3,"), Not(HasSubstr("< 11")), Not(HasSubstr("< 33"))));
}

TEST_F(PickedTokens, ABadRowIsRefusedEvenIfAllRowsAreAlike) {
  const Tensor alike = broadcast_to(random_param(g, plain_shape({4})), plain_shape({9, 4}));
  Routine routine = g.compile(embedding(exp(alike), g.constant(plain_shape({1}), std::vector<int32_t>{9})));
  EXPECT_THAT([&] { routine.run(); }, testing::ThrowsMessage<Error>(HasSubstr("out of range")));
}

TEST_F(PickedTokens, AValueThatIsKeptStaysWhole) {
  const Tensor states = mlp(tokens);
  Routine routine = g.compile({.keep = {states}}, pick(states, token_axis, 0));
  routine.run();
  EXPECT_TRUE(agree(routine.read(states), evaluate(states)));
}

TEST_F(PickedTokens, AnAdaptersChangeIsAddedStraightToItsBase) {
  const Tensor base = linear(tokens, random_param(g, plain_shape({8, 4}))).named("base");
  const Tensor narrow = linear(tokens, random_param(g, plain_shape({2, 4})));
  const Tensor change = linear(narrow, random_param(g, plain_shape({8, 2}))).named("change");
  EXPECT_THAT(g.compile(tanh(base + change)).code("copies"), Not(HasSubstr("change")));
  EXPECT_THAT(g.compile(tanh(base + change) * base).code("copies"), HasSubstr("change"));
}

}  // namespace
}  // namespace graft::test
