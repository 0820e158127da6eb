#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "tests/embedding/learner.h"

namespace graft::test {
namespace {

bool holds_in_a_child(const std::function<bool()>& check) {
  constexpr unsigned seconds_that_mean_a_hang = 120;
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(seconds_that_mean_a_hang);
    ::_exit(check() ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status == 0;
}

TEST(AForkedChild, RunsRoutinesOnAllThreadsWithTheSameBits) {
  Learner learner({.threads = 2}, 256);
  const Floats wanted = learner.predict(learner.infer, 512);
  const auto is_right = [&] {
    Routine fresh = learner.infer.clone();
    return learner.predict(fresh, 512) == wanted && learner.predict(learner.infer, 512) == wanted;
  };
  EXPECT_TRUE(holds_in_a_child([&] { return is_right() && holds_in_a_child(is_right); }));
  EXPECT_TRUE(is_right());
}

TEST(AForkedChild, MakesPlansThoughAnotherThreadWasMakingOne) {
  Learner learner({.threads = 1}, 256);
  const Floats wanted = learner.predict();
  const std::jthread planner([&, own = learner.infer.clone()](const std::stop_token& stop) mutable {
    for (int64_t batch = 0; !stop.stop_requested(); ++batch) learner.predict(own, 1 + batch % 100);
  });
  for (int i = 0; i < 10; ++i) {
    Routine fresh = learner.infer.clone();
    ASSERT_TRUE(holds_in_a_child([&] { return learner.predict(fresh, 3) == wanted; }));
  }
}

TEST(AForkedChild, QuantisesThoughAnotherThreadWasRunningWithTheSameWeight) {
  const Graph g({.threads = 1, .precision = Precision::int8});
  const Tensor weight = g.param("weight", {.input = {256}, .output = {256}});
  weight.freeze();
  Routine routine = g.compile(matmul(weight, g.param("x", {.input = {8}, .output = {256}})));
  weight.floats()[0] = 1;  // From now on, each run quantises it.
  routine.run();
  const std::jthread server([own = routine.clone()](const std::stop_token& stop) mutable {
    while (!stop.stop_requested()) own.run();
  });
  const auto runs = [&] {
    routine.run();
    return true;
  };
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(holds_in_a_child(runs));
}

TEST(AForkedChild, DoesNotWaitForReplicasOnItsParentsThreads) {
  const auto replicas = local_replicas(2);
  const Graph g({.replicas = replicas[0]});
  const Tensor total = g.state("total");
  Routine routine = g.compile(g.code("sum", [&] { total.value().reset() += merge(total.value()); }));
  EXPECT_TRUE(holds_in_a_child(
      [&] { return refusal_of([&] { routine.run(); }).find("forked") != std::string::npos; }));
}

}  // namespace
}  // namespace graft::test
