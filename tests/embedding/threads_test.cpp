#include <future>
#include <latch>

#include "tests/embedding/learner.h"

namespace graft::test {
namespace {

TEST(HostThreads, FourInferOnSharedWeightsWhileAFifthTrainsAnotherGraph) {
  Learner served({.seed = 1, .threads = 1}, 64);
  served.train(5);
  // More sizes than a routine keeps plans for, so that the threads compile as well as run.
  const auto serve = [&] {
    Routine own = served.infer.clone();
    std::vector<Floats> answers;
    answers.reserve(400);
    for (int i = 0; i < 400; ++i) answers.push_back(served.predict(own, 1 + i / 10 % 20));
    return answers;
  };
  const auto train = [] { return Learner({.seed = 2, .threads = 2}, 256).train(30, 256); };

  std::latch start(5);
  const auto on_a_thread = [&](auto work) {
    return std::async(std::launch::async, [&start, work] {
      start.arrive_and_wait();
      return work();
    });
  };
  std::array servers{on_a_thread(serve), on_a_thread(serve), on_a_thread(serve), on_a_thread(serve)};
  const Floats losses = on_a_thread(train).get();

  const std::vector<Floats> answers = serve();
  for (auto& server : servers) EXPECT_EQ(server.get(), answers);
  EXPECT_EQ(losses, train());
}

TEST(HostThreads, EachCloneSeesTheNumberThatItBinds) {
  const Graph g({.threads = 1});
  const Tensor temperature = g.scalar("temperature");
  const Tensor total = sum(sqrt(full(g, {.output = {1024}}, 1) * temperature * temperature));
  const Routine infer = g.compile(total);
  const auto count_wrong = [&](double number) {
    Routine own = infer.clone();
    int wrong = 0;
    for (int i = 0; i < 20000; ++i) {
      own.run({{temperature, number}});
      wrong += own.item(total) == 1024 * number ? 0 : 1;
    }
    return wrong;
  };
  auto other = std::async(std::launch::async, count_wrong, 1);
  EXPECT_EQ(count_wrong(2) + other.get(), 0);
  EXPECT_THAT(temperature.item(), testing::AnyOf(1, 2));
}

TEST(HostThreads, GraphsTrainAtOnceEachByItsOwnSeed) {
  const auto train = [](uint64_t seed) { return Learner({.seed = seed}).train(200); };
  std::array runs{std::async(std::launch::async, train, 1), std::async(std::launch::async, train, 2)};
  const Floats first = runs[0].get();
  const Floats second = runs[1].get();
  EXPECT_EQ(first, train(1));
  EXPECT_EQ(second, train(2));
  EXPECT_NE(first, second);
}

TEST(HostThreads, AnErrorInAParallelRegionIsThrownAndTheRoutineRunsAgain) {
  constexpr int64_t rows = 4096;
  const Graph g({.threads = 2});
  const Tensor ids = g.labels("ids", {.batch = {rows}});
  const Tensor table = g.param("table", {.input = {256}, .output = {10}}, init::constant(1));
  const Tensor doubled = 2 * embedding(table, ids);
  Routine routine = g.compile(doubled);
  ASSERT_EQ(routine.plan().kernels.back().threads, 2);

  Integers values(rows);
  values.back() = 10;
  EXPECT_REFUSED(routine.run({{ids, values}}), "index 10");
  values.back() = 9;
  routine.run({{ids, values}});
  EXPECT_EQ(routine.floats(doubled).back(), 2);
}

}  // namespace
}  // namespace graft::test
