// Loops whose rows are gathered, scattered, marked or random, as around an embedding table.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "ops/ops.h"
#include "optim/adam.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

Tensor random_ids(const Graph& g, Dice& dice, int64_t count, int64_t rows) {
  std::vector<int32_t> ids(count);
  for (int32_t& id : ids) id = static_cast<int32_t>(dice.below(rows));
  return g.constant({.batch = {count}}, ids);
}

int64_t stages_on(const Routine& routine, const std::string& implementation) {
  return std::ranges::count(routine.plan().stages(), implementation, &StageInfo::implementation);
}

bool runs_machine_code() {
  const Graph g;
  return stages_on(g.compile(exp(random_param(g, plain_shape({64})))), "tiles") == 0;
}

TEST(LookedUpRows, RandomNumbersHaveTheInterpretersBits) {
  for (const std::vector<int64_t>& dims : {std::vector<int64_t>{1}, {37}, {5, 131}, {300, 3, 48}}) {
    const auto drawn = [&](Backend backend) {
      const Graph g({.seed = 3, .threads = 3, .backend = backend});
      const Tensor numbers = sample_uniform(g, plain_shape(dims));
      const Tensor scaled = numbers * random_param(g, plain_shape({dims.back()}));
      Routine routine = g.compile(scaled);
      routine.run();
      routine.run();
      EXPECT_TRUE(backend != Backend::fused || !runs_machine_code() || stages_on(routine, "tiles") <= 1)
          << "only the count of runs, which is an integer sum";
      return routine.read(scaled);
    };
    EXPECT_EQ(drawn(Backend::fused), drawn(Backend::interpreter)) << join(dims, "x");
  }
}

// Around convolutions, memory lies channels-last, and the counter still goes by the image's own order.
TEST(LookedUpRows, RandomNumbersFollowAStridedCounter) {
  expect_compiled_equals_interpreter(2, [](const Graph& g, Dice& dice) {
    const int64_t channels = dice.between(65, 100);
    const Tensor image = random_param(g, plain_shape({2, 3, 7, 7}));
    const Tensor features = conv2d(image, random_param(g, plain_shape({channels, 3, 3, 3})));
    const Tensor kept = dropout(features, 0.5, Mode::train);
    const Tensor result = conv2d(kept, random_param(g, plain_shape({2, channels, 3, 3})));
    Outcome outcome{g.compile(result)};
    outcome.routine.run();
    outcome.results = {outcome.routine.read(result)};
    return outcome;
  });
}

TEST(LookedUpRows, GathersAndScattersOfRowsEqualTheInterpreter) {
  expect_compiled_equals_interpreter(12, [](const Graph& g, Dice& dice) {
    const int64_t rows = 1 + dice.below(40);
    const int64_t width = 20 + dice.below(100);
    const Tensor table = random_param(g, plain_shape({rows, width}));
    const Tensor looked_up = embedding(table, random_ids(g, dice, 1 + dice.below(200), rows));
    const Tensor kept = dropout(tanh(looked_up), 0.3, Mode::train);
    const Tensor loss = sum(kept * sum(kept, {.axes = {-1}, .keep_axes = true}));
    Outcome outcome{g.compile(grad_update(loss))};
    outcome.routine.run();
    outcome.results = {outcome.routine.read(loss), {table.grad_floats().begin(), table.grad_floats().end()}};
    return outcome;
  });
}

// Machine code computes a long formula two vectors at a time, and then an odd vector and a tail.
TEST(LookedUpRows, LongFormulasOnLongRowsEqualTheInterpreter) {
  expect_compiled_equals_interpreter(4, [](const Graph& g, Dice& dice) {
    const int64_t width = dice.between(128, 175);
    const Tensor table = random_param(g, plain_shape({9, width}));
    const Tensor looked_up = embedding(table, random_ids(g, dice, 33, 9));
    const Tensor kept = dropout(tanh(looked_up) * random_param(g, plain_shape({width})), 0.3, Mode::train);
    const Tensor totals = sum(exp(kept), {.axes = {-1}});
    Outcome outcome{g.compile(totals)};
    outcome.routine.run();
    outcome.results = {outcome.routine.read(totals)};
    return outcome;
  });
}

TEST(LookedUpRows, AGatherOfRowsStillRefusesABadId) {
  const Graph g;
  const Tensor table = random_param(g, plain_shape({5, 64}));
  Routine routine = g.compile(embedding(table, g.constant({.batch = {3}}, std::vector<int32_t>{1, 5, 2})));
  EXPECT_TRUE(!runs_machine_code() || stages_on(routine, "tiles") == 0);
  EXPECT_THAT([&] { routine.run(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("out of range")));
}

class LargeTable : public testing::Test {
 protected:
  static constexpr int64_t rows = 4099;
  static constexpr int64_t width = 130;

  static Tensor table_in(const Graph& g) {
    return g.param("table", {.output = {rows, width}}, init::uniform(-1, 1));
  }
  static Tensor loss_of(const Tensor& table, const Tensor& ids) { return sum(tanh(embedding(table, ids))); }
};

// The second step reaches other rows than the first, whose gradient must be gone and whose momentum not.
TEST_F(LargeTable, AnUpdateThatSkipsUnmarkedRowsEqualsTheDenseOne) {
  const auto after_two_steps = [](Backend backend) {
    const Graph g({.seed = 1, .threads = 3, .backend = backend, .checked = true});
    const Tensor table = table_in(g);
    const Tensor ids = g.labels("ids", {.batch = {3}});
    const Tensor loss =
        loss_of(table, ids) + loss_of(table, g.constant({.batch = {1}}, std::vector<int32_t>{77}));
    const AdamW adam(loss, {.lr = 0.1, .clip = 1});
    Routine step = g.compile(grad_update(loss), adam.update());
    for (const std::vector<int32_t>& batch : {std::vector<int32_t>{0, 9, 9}, {rows - 1, 77, 2000}})
      step.run({{ids, batch}});
    if (backend == Backend::fused) {
      EXPECT_GE(stages_on(step, "marked rows"), 2) << "the norm and the update";
    }
    std::vector<float> results = table.read();
    results.insert(results.end(), table.grad_floats().begin(), table.grad_floats().end());
    results.push_back(adam.status().grad_norm.item() / 100);
    return results;
  };
  // Unfused code gets the pass too, so the reference is the interpreter.
  EXPECT_TRUE(agree(after_two_steps(Backend::fused), after_two_steps(Backend::interpreter)));
}

TEST_F(LargeTable, AnyOtherWriteToTheGradientEndsItsMarks) {
  const Graph g({.seed = 1, .checked = true});
  const Tensor table = table_in(g);
  const Tensor loss = loss_of(table, g.constant({.batch = {1}}, std::vector<int32_t>{7}));
  const Tensor enabled = g.scalar("enabled", 1);
  const Code update = g.code("update", [&] {
    g.when(enabled, [&] { table.grad() += 1; });
    table.value() = table.grad();
  });
  Routine step = g.compile(grad_update(loss), update);
  step.run();
  EXPECT_EQ(stages_on(step, "marked rows"), 0);
  EXPECT_EQ(table.floats().back(), 1);
}

TEST_F(LargeTable, AUsersMaskOfRowsHidesTheirNans) {
  const Graph g({.threads = 3, .checked = true});
  std::vector<float> values(rows * width, NAN);
  std::vector<float> mask(rows);
  for (const int64_t row : {int64_t{0}, int64_t{77}, rows - 1}) {
    std::fill_n(values.begin() + row * width, width, 2);
    mask[row] = -0.5;
  }
  const Tensor table = table_in(g);
  table.write(values);
  const Tensor total = sum(where(g.constant({.output = {rows, 1}}, mask), table, 0));
  Routine routine = g.compile(total);
  routine.run();
  EXPECT_EQ(stages_on(routine, "marked rows"), 1);
  EXPECT_EQ(routine.read(total).front(), 3 * width * 2);
}

TEST_F(LargeTable, TheGradientIsZeroedOnlyOnce) {
  const Graph g({.threads = 2});
  Dice dice(0);
  const Routine routine = g.compile(grad_update(loss_of(table_in(g), random_ids(g, dice, 2000, rows))));
  const std::string code = routine.code("normalise");
  EXPECT_THAT(code, testing::HasSubstr("table.grad[i] = 0"));
  EXPECT_THAT(code, testing::ContainsRegex("table.grad[^=]* \\+= ")) << "with no reset of its own";
}

}  // namespace
}  // namespace graft::test
