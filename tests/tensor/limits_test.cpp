// Graphs that are very long, empty, of many axes, foreign or gone.
#include <pthread.h>

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(Limits);

void on_a_stack_of_one_megabyte(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 1 << 20), 0);
  pthread_t thread{};
  const auto start = [](void* function) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(function))());
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(LongGraphs, AChainOf100000OperatorsLivesAndDiesOnASmallStack) {
  on_a_stack_of_one_megabyte([] {
    const Graph g({.checked = true});
    const Tensor w = g.param("w");  // Its shape stays open along the whole chain.
    Tensor t = w;
    for (int i = 0; i < 50'000; ++i) t = relu(t + 1);
    const Tensor loss = sum(t * g.constant({1, 2}));
    Routine routine = g.compile(grad_update(loss));
    routine.run();
    EXPECT_EQ(routine.item(loss), 150'000);
    EXPECT_EQ(w.read_grad(), (Floats{1, 2}));
  });
}

TEST(LongGraphs, EqualLayersShareTheirKernels) {
  const auto plan_of = [](size_t layers, int threads) {
    const Graph g({.threads = threads, .checked = true});
    const auto layer = [&](const Scope& scope, const Tensor& x, int64_t width) {
      return matmul(scope.param("weight", {.output = {width}}), x) + scope.param("bias");
    };
    Tensor t = relu(layer(g.scope() / "stem", g.input("x", {.batch = {128}, .output = {10}}), 256));
    for (size_t i = 0; i < layers; ++i) t = relu(layer(g.scope() / i, t, 256));
    return g
        .compile(grad_update(cross_entropy(layer(g.scope() / "head", t, 5), g.labels("y", {.batch = {128}}))))
        .plan();
  };
  for (const int threads : {1, 2}) {
    const Plan two = plan_of(2, threads);
    const Plan twelve = plan_of(12, threads);
    EXPECT_EQ(two.distinct_kernels, twelve.distinct_kernels) << threads << " threads";
    EXPECT_GT(twelve.stages().size(), 2 * twelve.distinct_kernels);
  }
}

TEST_P(Limits, AnEmptyBatchAndAnEmptyContractionGiveZeros) {
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {2}});
  const Tensor w = random_param("w", {.input = {2}, .output = {3}});
  const Tensor none =
      matmul(random_param("a", {.input = {0}, .output = {3}}), random_param("b", {.output = {0}}));
  const Tensor y = matmul(w, x) + none;
  Routine routine = g.compile(y, none, grad_update(sum(y)));
  routine.run({{x, Floats{1, 2}}});
  routine.run({{x, Floats{}}});
  EXPECT_EQ(routine.read(none), Floats(3));
  EXPECT_EQ(w.read_grad(), Floats(6));
  EXPECT_EQ(routine.to_string(y.named("y")), "y  0|3\n[]");
}

TEST_P(Limits, AxesOfSizeOneBroadcastAndContract) {
  const Tensor column = param("column", {{1}, {2}});
  const Tensor row = g.constant({.output = {1, 3}}, Floats{10, 20, 30});
  const Tensor both = column * row + einsum("ik,kj->ij", column, row);
  Routine routine = g.compile(both, grad_update(sum(both)));
  routine.run();
  EXPECT_EQ(routine.read(both), (Floats{20, 40, 60, 40, 80, 120}));
  EXPECT_EQ(column.read_grad(), (Floats{120, 120}));
}

TEST_P(Limits, TwelveAxesPermuteAndContract) {
  const Shape shape{.batch = Row(4, 2), .input = Row(4, 2), .output = Row(4, 2)};
  const Tensor counting = cast(arange(g, shape), ElementType::f32);
  const Floats reversed = evaluate(einsum("abcdefghijkl->lkjihgfedcba", counting));
  EXPECT_EQ(reversed[0b000000001011], 0b110100000000);
  const Floats sums =
      evaluate(einsum("abcdefghijkl,abcdefghijml->abcdefghijkm", counting, full(g, shape, 1)));
  EXPECT_EQ(sums.back(), 4094 + 4095);
}

TEST_P(Limits, GraphsDoNotMix) {
  const Graph other;
  const Tensor own = state("own", 1);
  const Tensor foreign = other.scalar("foreign");
  EXPECT_REFUSED(own + foreign, "belongs to another graph");
  EXPECT_REFUSED(run([&] { own.value() = foreign; }), "belongs to another graph");
  EXPECT_REFUSED(run([&] { own.value() = position(lookup(other.symbol("i"))); }), "belongs to another graph");
  EXPECT_REFUSED(g.compile(foreign), "the code belongs to another graph");
  EXPECT_REFUSED(g.compile(own, foreign), "code from two graphs cannot be joined");
  EXPECT_REFUSED(g.compile(own).run({{foreign, 1}}), "belongs to another graph");
}

TEST_P(Limits, ARoutineKeepsItsGraphAliveAndATensorDoesNot) {
  const Tensor doubled = state("x", 2) * 2;
  const Code code = doubled;
  std::optional<Routine> routine = g.compile(code);
  g = Graph();
  routine->run();
  EXPECT_EQ(routine->item(doubled), 4);
  routine.reset();
  EXPECT_REFUSED(doubled.shape(), "a tensor is used after its graph was destroyed");
  EXPECT_REFUSED(g.compile(code), "code is used after its graph was destroyed");
  EXPECT_REFUSED(Tensor().name(), "an empty Tensor is used");
}

}  // namespace
}  // namespace graft::test
