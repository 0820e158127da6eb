#include <numeric>

#include "tests/embedding/learner.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(CallersMemory);

TEST_P(CallersMemory, TakesExactlyTheResultAndOnlyInTheRunThatBindsIt) {
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}});
  const Tensor doubled = 2 * x;
  const Tensor total = sum(doubled);
  const Tensor best = argmax(doubled, 0);
  Routine routine = g.compile(doubled, total, best);

  Floats memory(5, -1);
  int32_t position = -1;
  const std::span middle = std::span(memory).subspan(1, 3);
  routine.run({{x, Floats{1, 3, 2}}, output_to(doubled, middle), output_to(best, std::span(&position, 1))});
  EXPECT_EQ(memory, (Floats{-1, 2, 6, 4, -1}));
  EXPECT_EQ(position, 1);
  EXPECT_EQ(routine.item(total), 12);

  routine.run({{x, Floats{5, 5, 5}}});
  EXPECT_EQ(routine.read(doubled), (Floats{10, 10, 10}));
  EXPECT_EQ(memory, (Floats{-1, 2, 6, 4, -1}));
}

TEST_P(CallersMemory, IsRefusedWhereItDoesNotFit) {
  const Tensor x = g.input("x", {.output = {2}});
  const Tensor hidden = exp(x);
  const Tensor result = hidden + 1;
  Routine routine = g.compile(result);
  const Floats input = {1, 2};
  Floats two(2);
  Floats three(3);
  Integers integers(2);
  EXPECT_REFUSED(routine.run({{x, input}, output_to(result, three)}), "has 2 elements in this run");
  EXPECT_REFUSED(routine.run({{x, input}, output_to(result, integers)}), "takes floats");
  EXPECT_REFUSED(routine.run({{x, input}, output_to(hidden, two)}), "is no result of this routine");
  EXPECT_REFUSED(
      routine.run({{x, input}, output_to(result, two), output_to(result, std::span(three).first(2))}),
      "bound twice");
  EXPECT_REFUSED(routine.run({output_to(x, two)}), "is not bound");
}

TEST_P(CallersMemory, MayHoldAnInputWhereTheRunWrites) {
  const Shape shape{.batch = {Graph::size("n")}};
  const Tensor x = g.input("x", shape);
  const Tensor older = g.input("older", shape);
  const Tensor y = flip(x, 0) + older;
  Routine routine = g.compile({.max_plans = 1}, y);
  Floats values(100);
  std::iota(values.begin(), values.end(), 0);
  routine.run({{x, values}, {older, values}, output_to(y, values)});
  EXPECT_THAT(values, testing::Each(99));

  // Fibonacci's numbers, with each result and the input before it fed back.
  routine.run({{x, Floats{1, 1}}, {older, Floats{0, 0}}});
  routine.run({{x, routine.floats(y)}, {older, Floats{1, 1}}});
  for (int i = 0; i < 4; ++i) routine.run({{x, routine.floats(y)}, {older, routine.floats(x)}});
  EXPECT_EQ(routine.read(y), (Floats{13, 13}));
  routine.run({{x, routine.floats(y).first(1)}, {older, Floats{1}}});
  EXPECT_EQ(routine.item(y), 14);
}

TEST_P(CallersMemory, IsRefusedAsAnOutputWhereOtherValuesLie) {
  const Tensor w = param("w", {1, 2});
  const Tensor a = flip(w, 0);
  const Tensor b = 2 * w;
  Routine routine = g.compile(a, b);
  Floats values(3);
  EXPECT_REFUSED(routine.run({output_to(a, w.floats())}), "overlaps");
  EXPECT_REFUSED(
      routine.run({output_to(a, std::span(values).first(2)), output_to(b, std::span(values).last(2))}),
      "overlaps");
  EXPECT_EQ(w.read(), (Floats{1, 2}));
}

TEST(MemoryNeed, IsNotGivenForAMisspeltSize) {
  Learner learner({});
  learner.predict();
  EXPECT_REFUSED(learner.infer.plan({{"batch", 1000}}), "no size 'batch'; it has n");
}

TEST(CallersMemoryInAModel, IsBoundOnce) {
  Learner learner({});
  EXPECT_REFUSED(learner.infer.run({{learner.x, Floats{1, 2}}, {learner.x, Floats{3, 4}}}), "is bound twice");
  const Size n = Graph::size("n");
  EXPECT_REFUSED(learner.infer.run({{n, 5}, {n, 1}, {learner.x, Floats{1, 2}}}),
                 "'n' is bound to both 5 and 1");
}

TEST(CallersMemoryInAModel, IsNotCopied) {
  Learner learner({.checked = true});
  const Floats wanted = learner.predict();
  const Floats input = random_floats(3 * Learner::inputs, 2);
  Floats result(wanted.size());
  learner.infer.run({{learner.x, input}, output_to(learner.logits, result)});
  EXPECT_EQ(result, wanted);
  EXPECT_EQ(learner.infer.floats(learner.x).data(), input.data());
  EXPECT_EQ(learner.infer.floats(learner.logits).data(), result.data());
}

TEST(MemoryNeed, IsKnownBeforehandAndAnImpossibleOneIsRefusedWithItsSize) {
  const Graph g;
  const Size n = Graph::size("n");
  // Together more than an address space, so that no policy of overcommitting grants it.
  std::vector<Tensor> results;
  results.reserve(128);
  for (int i = 0; i < 128; ++i) results.push_back(full(g, {.batch = {n}, .output = {1 << 20}}, i));
  Routine routine = g.compile({.keep = results}, Code());

  constexpr int64_t rows = 1 << 19;
  const int64_t need = routine.plan({{"n", rows}}).arena_bytes;
  EXPECT_GE(need, int64_t{1} << 48);
  EXPECT_REFUSED(routine.run({{n, rows}}), "cannot allocate " + bytes_text(need));
  routine.run({{n, 0}});
  EXPECT_TRUE(routine.floats(results[0]).empty());
}

TEST(MemoryNeed, OfAnImpossibleParameterIsRefusedWithItsSize) {
  const Graph g;
  EXPECT_REFUSED(g.param("w", {.input = Row{}, .output = {int64_t{1} << 60U}}).floats(), "GB for 'w'");
}

TEST(Snapshots, BringBackTheWeightsInAnyGraph) {
  Learner learner({.seed = 1});
  const Floats before = learner.predict();
  const Snapshot snapshot(learner.g.scope());
  learner.train(3);
  EXPECT_NE(learner.predict(), before);

  Learner other({.seed = 2});
  for (Learner* each : {&learner, &other}) {
    snapshot.restore(each->g.scope());
    EXPECT_EQ(each->predict(), before);
  }
  EXPECT_EQ(learner.g.find("optimizer.step").item(), 3);
}

TEST(Snapshots, CopyAScopeWholeOrNotAtAll) {
  const Graph g;
  const auto declare = [&](const std::string& scope, int64_t width, double value) {
    (g.scope() / scope).state("mean", {.output = {width}}, {.init = init::constant(value)});
    return (g.scope() / scope).param("gain", {.output = {2}}, init::constant(value));
  };
  const Tensor online = declare("net", 2, 1);
  const Tensor target = declare("net2", 2, 2);
  const Tensor wider = declare("wider", 3, 3);

  copy_weights(g.scope() / "net", g.scope() / "net2");
  online.fill(9);
  EXPECT_EQ(target.read(), (Floats{1, 1}));
  EXPECT_EQ(g.find("net2.mean").read(), (Floats{1, 1}));

  EXPECT_REFUSED(copy_weights(g.scope() / "net", g.scope() / "wider"), "f32 [2] to 'wider.mean'");
  EXPECT_EQ(wider.read(), (Floats{3, 3}));
  EXPECT_REFUSED(copy_weights(g.scope() / "net", g.scope() / "none"), "no 'none.gain'");
  EXPECT_REFUSED(copy_weights(g.scope() / "none", g.scope() / "net"), "has no weights");
  g.param("net2.extra", {.output = {1}});
  EXPECT_REFUSED(copy_weights(g.scope() / "net", g.scope() / "net2"), "to 'net2.extra'");
}

}  // namespace
}  // namespace graft::test
