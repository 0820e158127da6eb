// Replicas of one graph, each on a thread.
#include <thread>

#include "tests/support/backends.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(Merge);

struct Outcome {
  Floats values;
  std::string refusal;
};

// Each replica's w starts as {rank + 1, 10 * (rank + 1)}, and the outcome is what the statements leave there.
std::vector<Outcome> on_replicas(size_t count, Backend backend,
                                 const std::function<void(const Tensor& w, int rank)>& statements) {
  std::vector<Outcome> outcomes(count);
  const auto replicas = local_replicas(static_cast<int>(count));
  const auto run = [&](size_t rank) {
    const Graph g({.threads = 1, .backend = backend, .checked = true, .replicas = replicas[rank]});
    const auto first = static_cast<float>(rank + 1);
    const Tensor w = g.param("w", {.output = {2}}, init::values({first, 10 * first}));
    outcomes[rank].refusal =
        refusal_of([&] { g.compile(g.code("merge", [&] { statements(w, static_cast<int>(rank)); })).run(); });
    outcomes[rank].values = w.read();
  };
  std::vector<std::jthread> threads;
  for (size_t rank = 0; rank < count; ++rank) threads.emplace_back(run, rank);
  threads.clear();
  return outcomes;
}

auto all_hold(const Floats& values) { return testing::Each(testing::FieldsAre(values, "")); }

TEST_P(Merge, ResetAndAddIsAnAllReduce) {
  const auto all_reduce = [](const Tensor& w, int) {
    w.grad() = w;
    w.grad().reset() += merge(w.grad());
    w.value() = w.grad();
  };
  EXPECT_THAT(on_replicas(3, GetParam(), all_reduce), all_hold({6, 60}));
  EXPECT_THAT(on_replicas(1, GetParam(), all_reduce), all_hold({1, 10}));
}

TEST_P(Merge, AnyAccumulatorReducesTheReplicasAsTheyStandWhenTheStatementStarts) {
  const auto in_a_loop = [](const Tensor& w, int) {
    w.graph().loop(2, [&](const Tensor& i) { w.value()(lookup(i)).reset() *= merge(w.value()(0)); });
  };
  EXPECT_THAT(on_replicas(3, GetParam(), in_a_loop), all_hold({6, 216}));
}

TEST_P(Merge, TheTargetIsReadAsItWasForEveryReplica) {
  const auto outcomes =
      on_replicas(2, GetParam(), [](const Tensor& w, int) { w.value() += merge(w.value()) * w; });
  EXPECT_EQ(outcomes[0].values, (Floats{4, 310}));
  EXPECT_EQ(outcomes[1].values, (Floats{8, 620}));
}

TEST_P(Merge, ReplicasAreAddedInRankOrder) {
  const auto cancel = [](const Tensor& w, int rank) {
    w.value() = std::array{1e30, -1e30, 1.0}.at(static_cast<size_t>(rank));
    w.value().reset() += merge(w.value());
  };
  EXPECT_THAT(on_replicas(3, GetParam(), cancel), all_hold({1, 1}));
}

TEST_P(Merge, OneReplicasCopyCanBeReadAlone) {
  EXPECT_THAT(on_replicas(3, GetParam(), [](const Tensor& w, int) { w.value() = merge(w.value(), 1); }),
              all_hold({2, 20}));
  EXPECT_REFUSED(merge(state("x", 1).value(), 1), "there is no replica 1 among 1");
}

TEST_P(Merge, SetCannotReduceTheReplicas) {
  const auto outcomes =
      on_replicas(2, GetParam(), [](const Tensor& w, int) { w.value() = merge(w.value()); });
  EXPECT_THAT(outcomes[0].refusal, testing::HasSubstr("the replicas collide"));
}

TEST_P(Merge, AReplicaThatFailsDoesNotHangTheOthers) {
  const auto outcomes = on_replicas(3, GetParam(), [](const Tensor& w, int rank) {
    w.value()(lookup(w.graph().symbol("position", rank))) = 0;
    w.value().reset() += merge(w.value());
  });
  EXPECT_EQ(outcomes[0].refusal, "merge: replica 2 has stopped");
  EXPECT_EQ(outcomes[1].refusal, "merge: replica 2 has stopped");
  EXPECT_THAT(outcomes[2].refusal, testing::HasSubstr("position"));
}

}  // namespace
}  // namespace graft::test
