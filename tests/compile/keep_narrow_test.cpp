// Values that wait for backprop as bf16.
#include <cmath>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "framework/ir/printer.h"
#include "ops/ops.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using Gradients = std::vector<std::vector<float>>;

// The machine multiplies in f32, so nothing else rounds.
scheduler::Options keeping_narrow(int threads = 1) {
  return {.machine = machine_with(threads),
          .precision = Precision::bf16,
          .least_waiting_bytes = 0,
          .verify = true};
}

// Residual blocks, each with a norm and a gate.
Tensor gated_tower(const Tensor& input, int64_t width) {
  const auto weight = [&](int64_t outputs, int64_t inputs) {
    return random_param(input.graph(), plain_shape({outputs, inputs}));
  };
  Tensor x = input;
  for (int block = 0; block < 4; ++block) {
    const Tensor normal = rms_norm(x);
    const Tensor gate = linear(normal, weight(3 * width, width)).named(text("gate", block));
    const Tensor up = linear(normal, weight(3 * width, width));
    const Tensor wide = (silu(gate) * up).named(text("wide", block));
    x = x + linear(wide, weight(width, 3 * width)) / width;
  }
  return x;
}

Code small_tower_step(const Graph& g) {
  return grad_update(mean(square(gated_tower(random_param(g, plain_shape({21, 6})), 6))));
}

double cosine_of(const std::vector<float>& a, const std::vector<float>& b) {
  const auto dot = [](const auto& x, const auto& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b));
}

TEST(KeepNarrow, ShrinksOnlyLargeStepsAndRecomputesWhatIsCheap) {
  const auto step_in = [](Precision precision) {
    const Graph g({.threads = 2, .precision = precision});
    const Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {64}});
    return g.compile(grad_update(mean(square(gated_tower(x, 64)))));
  };
  const Routine narrow = step_in(Precision::bf16);
  const SizeValues large{{"n", 65536}};
  EXPECT_THAT(narrow.code("narrow", {{"n", 1024}}), Not(HasSubstr(".bf16")));
  const std::string code = narrow.code("narrow", large);
  EXPECT_THAT(code, HasSubstr("gate1.bf16"));
  EXPECT_THAT(code, HasSubstr("wide1.again"));
  EXPECT_THAT(code, Not(HasSubstr("inverse_deviation.bf16")));
  EXPECT_LT(narrow.plan(large).arena_bytes, step_in(Precision::f32).plan(large).arena_bytes * 3 / 4);
}

TEST(KeepNarrow, EqualsTheInterpreterAndStaysNearF32) {
  const Gradients exact = AnyMachine(small_tower_step).gradients(std::nullopt);
  scheduler::Options interpreted = keeping_narrow();
  interpreted.is_interpreted = true;
  const Gradients wanted = AnyMachine(small_tower_step).gradients(interpreted);
  EXPECT_NE(wanted, exact);
  for (size_t i = 0; i < exact.size(); ++i) EXPECT_GT(cosine_of(wanted[i], exact[i]), 0.9999);

  for (const int threads : {1, 2, 3, 7, 16, 64}) {
    const Gradients got = AnyMachine(small_tower_step).gradients(keeping_narrow(threads));
    for (size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(agree(got[i], wanted[i])) << threads << " threads";
  }
}

TEST(KeepNarrow, AMemoryLimitChangesNoBit) {
  scheduler::Options limited = keeping_narrow();
  limited.bytes_to_save = scheduler::all_it_can;
  AnyMachine step(small_tower_step);
  EXPECT_THAT(step.code(limited), testing::ContainsRegex("gate.\\.again"));
  EXPECT_EQ(step.gradients(limited), step.gradients(keeping_narrow()));
}

TEST(KeepNarrow, LeavesExactWhatRoundingWouldHarm) {
  // The value goes through `use`, and waits while a tower runs.
  const auto is_rounded = [](const std::function<Tensor(const Tensor& value, const Tensor& weight)>& use) {
    AnyMachine step([&](const Graph& g) {
      const Tensor input = random_param(g, plain_shape({21, 6}));
      const Tensor value = linear(input, random_param(g, plain_shape({18, 6}))).named("value");
      return grad_update(use(value, random_param(g, plain_shape({6, 18}))));
    });
    return step.code(keeping_narrow()).find("value.bf16") != std::string::npos;
  };
  const auto tower_on = [](const Tensor& t, const Tensor& weight) {
    return sum(gated_tower(linear(t, weight), 6));
  };
  using T = const Tensor&;
  EXPECT_TRUE(is_rounded([&](T value, T w) { return tower_on(silu(value), w); }));
  EXPECT_FALSE(is_rounded([&](T value, T w) { return tower_on(sin(value), w); }));
  EXPECT_FALSE(is_rounded([&](T value, T w) { return tower_on(layer_norm(value), w); }));
  EXPECT_FALSE(is_rounded([&](T value, T w) { return tower_on(square(value) - max(value), w); }));
  EXPECT_TRUE(is_rounded([&](T value, T w) { return tower_on(leaky_relu(value, 0.1), w); }));
  EXPECT_FALSE(is_rounded([&](T value, T w) { return tower_on(minimum(value, 0.7), w); }));
  EXPECT_FALSE(is_rounded([&](T value, T w) { return tower_on(log1p(value), w); }));
  EXPECT_FALSE(is_rounded([&](T value, T w) { return tower_on(square(value) * floor(value), w); }));
  EXPECT_FALSE(
      is_rounded([&](T value, T w) { return tower_on(square(value) * cast(value, ElementType::i32), w); }));
  EXPECT_FALSE(is_rounded([&](T value, T w) { return tower_on(square(value) * pow(1.0 - value, -2.0), w); }));
  // The comparison reads a copy that is computed from it.
  EXPECT_FALSE(is_rounded([&](T value, T w) {
    const Tensor active = silu(value);
    return tower_on(active - max(active), w);
  }));
}

TEST(KeepNarrow, AProbabilityNearOneKeepsItsGradientFinite) {
  AnyMachine step([](const Graph& g) {
    const Tensor input = random_param(g, plain_shape({21, 6}));
    // Each is 1 in bf16.
    const Tensor p = sigmoid(linear(input, random_param(g, plain_shape({18, 6}))) / 10.0 + 7.0);
    return grad_update(mean(gated_tower(linear(log(1.0 - p), random_param(g, plain_shape({6, 18}))), 6)));
  });
  EXPECT_GT(cosine_of(step.gradients(keeping_narrow()).front(), step.gradients(std::nullopt).front()), 0.999);
}

TEST(KeepNarrow, RoundsNothingWithoutBackprop) {
  AnyMachine forward([](const Graph& g) {
    const Tensor skipped =
        linear(random_param(g, plain_shape({21, 6})), random_param(g, plain_shape({6, 6})));
    const Tensor result = g.state("result", skipped.shape());
    const Tensor joined = gated_tower(skipped, 6) * skipped;
    return g.code("forward", [&] { result.value() = joined; });
  });
  EXPECT_THAT(forward.code(keeping_narrow()), Not(HasSubstr(".bf16")));
}

}  // namespace
}  // namespace graft::test
