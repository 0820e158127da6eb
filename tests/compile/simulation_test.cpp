// Estimated times and simulated speed-ups. Nothing here is timed.
#include <string>

#include <gmock/gmock.h>

#include "framework/schedule/estimates.h"
#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using testing::HasSubstr;

Routine pointwise_routine(const Graph& g, int64_t rows) {
  const Tensor x = g.state("x", plain_shape({rows, 256}));
  return g.compile(g.code("squash", [&] { x.value() = tanh(x); }));
}

TEST(Simulation, EvenWorkScalesButNeverBeyondItsThreads) {
  const Graph g({.threads = 1});
  const Routine routine = pointwise_routine(g, 65536);
  const Plan alone = routine.simulate();
  EXPECT_EQ(alone.simulated_speedup(), 1);
  for (const int threads : {2, 3, 7, 16, 64}) {
    const Plan plan = routine.simulate(threads);
    EXPECT_EQ(plan.kernels.at(0).threads, threads);
    EXPECT_EQ(plan.simulation.value().one_thread_seconds, alone.seconds());
    EXPECT_GT(plan.simulated_speedup(), 0.8 * threads);
    EXPECT_LT(plan.simulated_speedup(), threads);
  }
}

TEST(Simulation, SerialWorkGainsNothingAndIsListedAsALoss) {
  const Graph g({.threads = 1});
  const Plan plan = pointwise_routine(g, 1).simulate(16);
  EXPECT_EQ(plan.simulated_speedup(), 1);
  const std::string losses = to_string(plan, PlanView::losses);
  EXPECT_THAT(losses, HasSubstr("simulated on 16 threads, a speed-up of 1.00"));
  EXPECT_THAT(losses, HasSubstr("93.8% of the time is lost here"));
}

TEST(Simulation, CountsEachRoundOfALoop) {
  const auto scanned = [](int64_t length) {
    const Graph g({.threads = 1});
    const Tensor x = g.state("x", plain_shape({length, 512}));
    const auto body = [](const ScanStep& step) {
      return ScanResult{.carries = {tanh(step.carries[0] + step.slices[0])}};
    };
    return g.compile(scan({zeros(g, plain_shape({512}))}, {x}, body).carries[0]).simulate();
  };
  const Plan plan = scanned(100);
  EXPECT_THAT(plan.kernels, testing::Contains(testing::Field(&KernelInfo::calls, 100)));
  EXPECT_GT(plan.seconds(), 5 * scanned(10).seconds());
}

TEST(Simulation, CountsTheJoinOfPartials) {
  const Graph g({.threads = 1});
  const Tensor x = g.state("x", plain_shape({8192, 1024}));
  const Plan plan = g.compile(einsum("ij->j", x)).simulate(2);
  const KernelInfo& kernel = plan.kernels.at(0);
  ASSERT_EQ(kernel.threads, 2);
  // The two threads have equal parts, so all else that they do is the join.
  EXPECT_GT(kernel.busy_seconds, 2 * kernel.stages.at(0).seconds);
}

TEST(Simulation, EachThreadFetchesASmallWeightForItself) {
  const Graph g({.threads = 1});
  const Tensor x = g.state("x", plain_shape({4096, 128}));
  const Routine routine = g.compile(einsum("ik,kj->ij", x, g.state("w", plain_shape({128, 128}))));
  const Plan plan = routine.simulate(16);
  ASSERT_EQ(plan.stages().at(0).implementation, "");  // It runs as slices.
  const double fetches = 15 * scheduler::cost::product_microseconds(/*rows=*/0, 128, 128) * 1e-6;
  EXPECT_GT(plan.kernels.at(0).busy_seconds - plan.simulation.value().one_thread_seconds, fetches / 2);
}

TEST(Simulation, RefusesWhatItCannotAnswer) {
  const Graph g({.threads = 1});
  const Routine routine = pointwise_routine(g, 1);
  EXPECT_REFUSED(routine.simulate(-1), "the number of threads");
  EXPECT_REFUSED(routine.plan().simulated_speedup(), "no simulation");
  EXPECT_REFUSED(to_string(routine.plan(), PlanView::losses), "no simulation");
}

}  // namespace
}  // namespace graft::test
