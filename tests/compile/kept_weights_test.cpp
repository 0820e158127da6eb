// int8 through a user's routines: the quantised weights that the graph keeps, and the tools around them.
#include "framework/tensor/run/kept_weights.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "framework/tensor/snapshot.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"
#include "tests/compile/quantised_cases.h"

namespace graft::test {
namespace {

struct FrozenLayer {
  static constexpr int64_t inputs = 192;
  static constexpr int64_t outputs = 200;

  FrozenLayer()
      : x(g.input("x", {.output = {Graph::size("n"), inputs}})),
        weight(frozen_sixteenths(g, {outputs, inputs})),
        y(linear(x, weight)) {}

  Routine compile(Backend backend = Backend::fused) const {
    return g.compile({.keep = {y}, .backend = backend}, y);
  }

  std::vector<float> rows(int64_t count) const {
    Dice dice(7);
    std::vector<float> values(static_cast<size_t>(count * inputs));
    for (float& value : values) value = static_cast<float>(dice.between(-16, 16)) / 16;
    return values;
  }

  std::vector<float> run(Routine& routine, int64_t count) const {
    const std::vector<float> values = rows(count);
    routine.run({{x, values}});
    return routine.read(y);
  }

  int64_t kept_bytes() const { return detail::kept_bytes(*detail::Internals::state(g)); }

  Graph g{{.seed = 1, .threads = 3, .checked = true, .precision = Precision::int8}};
  Tensor x;
  Tensor weight;
  Tensor y;
};

TEST(KeptWeights, OneCopyServesAllPlansAndGoesWithTheLast) {
  const FrozenLayer layer;
  {
    Routine first = layer.compile();
    const std::vector<float> one_row = layer.run(first, 1);
    const int64_t bytes = layer.kept_bytes();
    EXPECT_THAT(bytes, testing::AllOf(testing::Ge(192 * 200), testing::Lt(192 * 200 * 5 / 4)));
    Routine reference = layer.compile(Backend::interpreter);
    EXPECT_TRUE(agree(one_row, layer.run(reference, 1)));

    // A sample's result does not depend on its batch, even if the weight is then quantised in each run.
    Routine second = layer.compile(Backend::unfused);
    for (const int64_t count : {2, 37, 1100}) {
      for (Routine* routine : {&first, &second}) {
        std::vector<float> result = layer.run(*routine, count);
        result.resize(one_row.size());
        EXPECT_EQ(result, one_row) << count << " rows";
        EXPECT_EQ(count_stages(routine->plan(), "quantise"), count == 1100 ? 2 : 1);
      }
    }
    EXPECT_EQ(layer.kept_bytes(), bytes);
  }
  EXPECT_EQ(layer.kept_bytes(), 0);
}

TEST(KeptWeights, FollowEveryChangeOfTheirWeight) {
  const FrozenLayer layer;
  Routine routine = layer.compile();
  Routine other = routine.clone();
  std::vector<float> wanted = layer.run(routine, 2);
  const auto doubled = [](std::vector<float> values) {
    for (float& value : values) value *= 2;
    return values;
  };
  const auto expect_doubled = [&](const char* change) {
    wanted = doubled(wanted);
    EXPECT_EQ(layer.run(routine, 2), wanted) << change;
    EXPECT_EQ(layer.run(other, 2), wanted) << change;
  };

  layer.weight.write(doubled(layer.weight.read()));
  expect_doubled("written");
  layer.g.compile(layer.g.code("double", [&] { layer.weight.value() *= 2; })).run();
  expect_doubled("assigned by another routine");
  const Snapshot snapshot(layer.g.scope());
  layer.weight.fill(0);
  EXPECT_THAT(layer.run(routine, 2), testing::Each(0)) << "filled";
  snapshot.restore(layer.g.scope());
  EXPECT_EQ(layer.run(routine, 2), wanted) << "restored";
  const std::span<float> memory = layer.weight.floats();
  for (int time = 0; time < 2; ++time) {
    for (float& value : memory) value *= 2;
    expect_doubled("changed in its memory");
  }
}

TEST(KeptWeights, FollowAWeightThatIsWidenedOrUnfrozen) {
  const FrozenLayer layer;
  layer.weight.store_as(ElementType::bf16);
  Routine routine = layer.compile();
  Routine reference = layer.compile(Backend::interpreter);
  const std::vector<float> before = layer.run(routine, 2);

  std::vector<float> values = layer.weight.read();
  for (float& value : values) value *= 1 + 0x1p-10F;
  layer.weight.write(values);
  ASSERT_EQ(layer.weight.stored_type(), ElementType::f32);
  EXPECT_FALSE(agree(layer.run(routine, 2), before));

  layer.weight.freeze(false);
  EXPECT_TRUE(agree(layer.run(routine, 2), layer.run(reference, 2)));
  EXPECT_EQ(layer.kept_bytes(), 0);
}

TEST(KeptWeights, AreMadeOnceForClonesThatStartTogether) {
  const FrozenLayer layer;
  Routine first = layer.compile();
  Routine second = first.clone();
  std::vector<float> of_second;
  std::thread beside([&] { of_second = layer.run(second, 3); });
  const std::vector<float> of_first = layer.run(first, 3);
  beside.join();
  EXPECT_EQ(of_first, of_second);
  EXPECT_LT(layer.kept_bytes(), 2 * 192 * 200);
}

TEST(KeptWeights, AreFewInAGraphThatTrains) {
  const FrozenLayer layer;
  const Routine step =
      layer.g.compile(grad_update(sum(layer.y * sixteenths(layer.g, {FrozenLayer::outputs}))));
  Routine validation = layer.compile();
  layer.run(validation, 100);
  EXPECT_EQ(layer.kept_bytes(), 0);
}

TEST(Int8, ANanOrAnInfinityReachesItsRowAloneAndIsFound) {
  const FrozenLayer layer;
  Routine routine = layer.compile();
  std::vector<float> values = layer.rows(4);
  EXPECT_FALSE(routine.find_nan({{layer.x, values}}));
  values[5] = NAN;
  values[FrozenLayer::inputs + 191] = INFINITY;
  std::fill_n(values.begin() + 2 * FrozenLayer::inputs, FrozenLayer::inputs, 0);
  routine.run({{layer.x, values}});

  const auto row = [&](size_t which) {
    return routine.floats(layer.y).subspan(which * FrozenLayer::outputs, FrozenLayer::outputs);
  };
  const auto is_finite = [](float value) { return std::isfinite(value); };
  EXPECT_TRUE(std::ranges::none_of(row(0), is_finite));
  EXPECT_TRUE(std::ranges::none_of(row(1), is_finite));
  EXPECT_EQ(std::ranges::count(row(2), 0), FrozenLayer::outputs);
  EXPECT_TRUE(std::ranges::all_of(row(3), is_finite));
  EXPECT_EQ(routine.find_nan({{layer.x, values}}).value().tensor, "x");
}

}  // namespace
}  // namespace graft::test
