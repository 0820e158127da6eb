// What users write compiles as well as what is built in. The benchmarks language/* time the same steps.
#include <algorithm>

#include <gtest/gtest.h>

#include "bench/perceptron.h"
#include "examples/lion.h"

namespace graft::bench {
namespace {

void expect_no_more_kernels_than_built_in(const Routine& step) {
  const Plan built_in = perceptron_step(built_in_layer, AdamW::Options{}).plan();
  const Plan own = step.plan();
  EXPECT_LE(own.kernels.size(), built_in.kernels.size()) << to_string(own);
  EXPECT_LE(own.stages().size(), built_in.stages().size()) << to_string(own);
  const auto matmuls = [](const Plan& plan) {
    return std::ranges::count(plan.stages(), "matmul", &StageInfo::kind);
  };
  EXPECT_EQ(matmuls(own), 8);
}

TEST(UserCode, AnEinsumIsAsGoodAsALinearLayer) {
  expect_no_more_kernels_than_built_in(perceptron_step(einsum_layer, AdamW::Options{}));
}

TEST(UserCode, LionIsAsGoodAsAdamW) {
  expect_no_more_kernels_than_built_in(
      perceptron_step(built_in_layer, {.rule = example::lion, .weight_decay = 0.01}));
}

}  // namespace
}  // namespace graft::bench
