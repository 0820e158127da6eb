#include <algorithm>
#include <cfenv>
#include <cmath>
#include <csignal>
#include <thread>

#include <omp.h>
#include <xmmintrin.h>

#include "tests/embedding/learner.h"

namespace graft::test {
namespace {

// Of each thread of an OpenMP team: rounding, denormals and traps, without the flags of what has happened.
std::vector<unsigned> float_settings_of_team(int threads) {
  std::vector<unsigned> settings(threads);
#pragma omp parallel num_threads(threads)
  settings[omp_get_thread_num()] = _mm_getcsr() & ~unsigned{_MM_EXCEPT_MASK};
  return settings;
}

// A new thread has no OpenMP workers yet. Those that Graft causes to start are the host's from then on.
void on_a_new_thread(const std::function<void()>& body) { std::thread(body).join(); }

TEST(Manners, OpenMpSettingsStayAsTheyWere) {
  on_a_new_thread([] {
    omp_set_num_threads(7);
    Learner learner({.threads = 2}, 256);
    learner.train(2, 256);
    EXPECT_EQ(omp_get_max_threads(), 7);
    EXPECT_REFUSED(learner.step.run({{learner.x, Floats{0, 0}}, {learner.y, Integers{5}}}), "out of range");
    EXPECT_EQ(omp_get_max_threads(), 7);
  });
}

TEST(Manners, FloatSettingsStayAsTheyWereOnEveryThread) {
  on_a_new_thread([] {
    std::fesetround(FE_UPWARD);
    const std::vector before(2, float_settings_of_team(1)[0]);
    Learner({.threads = 2}, 256).train(2, 256);
    EXPECT_EQ(float_settings_of_team(2), before);
  });
}

TEST(Manners, FloatSettingsStayAsTheyWereOnThreadsThatOneDnnStarts) {
  on_a_new_thread([] {
    const std::vector before(2, float_settings_of_team(1)[0]);
    const Graph g({.threads = 2});
    const Tensor row = g.param("row", {.output = {2048}}, init::constant(1));
    const Tensor product = linear(row, g.param("matrix", {.input = {2048}, .output = {2048}}));
    g.compile(product).run();
    EXPECT_EQ(float_settings_of_team(2), before);
  });
}

TEST(Manners, RunsMayBeMadeInTheHostsParallelRegion) {
  Learner learner({.threads = 2}, 256);
  const Floats alone = learner.predict(learner.infer, 256);
  std::array<Floats, 2> answers;
#pragma omp parallel for num_threads(2)
  for (Floats& answer : answers) {
    Routine own = learner.infer.clone();
    answer = learner.predict(own, 256);
  }
  EXPECT_THAT(answers, testing::Each(alone));
}

// One sample is too thin to slice, so oneDNN shares out these passes itself. Graft would do a single group.
class OneDnnThreads : public testing::Test {
 protected:
  void expect_whole_gradients() {
    std::ranges::fill(w.grad_floats(), 0.0F);
    step.run({{x, Floats(size_t{32} * 32 * 32, 1)}});
    EXPECT_EQ(std::ranges::count(w.grad_floats(), 29 * 29), 64 * 16 * 4 * 4);
  }

  Graph g{{.threads = 2}};
  Tensor x = g.input("x", {.batch = {1}, .output = {32, 32, 32}});
  Tensor w = g.param("w", {.input = {16, 4, 4}, .output = {64}});
  Routine step = g.compile(grad_update(sum(conv2d(x, w, {}, {.groups = 2}))));
};

TEST_F(OneDnnThreads, AreNotCountedOnInTheHostsParallelRegion) {
  expect_whole_gradients();
#pragma omp parallel num_threads(2)
#pragma omp single
  expect_whole_gradients();
  expect_whole_gradients();
}

// The build runs these under each of OpenMP's variables that make teams smaller, too.
TEST_F(OneDnnThreads, AllDoTheirSharesOfSlices) {
  const Tensor ones = g.param("ones", {.output = {512, 512}}, init::constant(1));
  EXPECT_EQ(std::ranges::count(evaluate(einsum("ij,jk->ik", ones, ones)), 512), 512 * 512);
}

TEST_F(OneDnnThreads, AllDoTheirShares) {
  const int is_dynamic = omp_get_dynamic();
  expect_whole_gradients();
  EXPECT_EQ(omp_get_dynamic(), is_dynamic);
}

TEST(Manners, TheHostsRoundingModeChangesNoFirstWeight) {
  const auto first_weights = [] {
    return Graph({.seed = 1}).param("w", {.input = {10}, .output = {10}}).read();
  };
  const Floats usual = first_weights();
  on_a_new_thread([&] {
    std::fesetround(FE_UPWARD);
    EXPECT_EQ(first_weights(), usual);
  });
}

TEST(Manners, TheHostsRoundingModeChangesNoBoundNumber) {
  on_a_new_thread([] {
    std::fesetround(FE_DOWNWARD);
    const Graph g;
    const Tensor scalar = g.scalar("scalar");
    EXPECT_EQ(evaluate(scalar * 1, {{scalar, 0.1}})[0], 0.1F);
  });
}

TEST(Manners, TheHostsTrapsAreNotSprung) {
  for (const Backend backend : {Backend::fused, Backend::interpreter}) {
    on_a_new_thread([&] {
      feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
      const Graph g({.backend = backend});
      const Tensor x = g.input("x", {.batch = {Graph::size("n")}});
      EXPECT_TRUE(std::isnan(evaluate(mean(x), {{x, Floats{}}})[0]));
      EXPECT_EQ(evaluate(log(zeros(g, {})))[0], -infinity);
      EXPECT_EQ(evaluate(where(x > 0, x, -1e300), {{x, Floats{0}}})[0], -infinity);
      const Tensor scalar = g.scalar("scalar");
      EXPECT_EQ(evaluate(scalar * 1, {{scalar, 1e300}})[0], infinity);
      EXPECT_EQ(fegetexcept(), FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    });
  }
}

std::vector<void (*)(int)> signal_handlers() {
  std::vector<void (*)(int)> handlers;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

TEST(Manners, AWholeJobPrintsNothingAndSetsNoSignalHandler) {
  const ScratchFolder folder;
  const auto handlers = signal_handlers();
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  Job({.data = {.source = "spirals"}}).fit({.steps = 5, .out = folder / "run"});
  const std::string refusal = refusal_of([&] { TrainedModel(folder.write("bad.ckpt", "no checkpoint")); });
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_NE(refusal, "");
  EXPECT_EQ(signal_handlers(), handlers);
}

}  // namespace
}  // namespace graft::test
