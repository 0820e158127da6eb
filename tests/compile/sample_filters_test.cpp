// A convolution's filter gradient for each sample, which runs as a matmul with a copy of the windows.

#include <gmock/gmock.h>

#include "framework/tensor/grad.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

Outcome random_sample_filters(const Graph& g, Dice& dice) {
  const int64_t groups = dice.between(1, 2);
  const int64_t channels = dice.one_in(2) ? dice.between(1, 3) : dice.between(8, 10);
  const int64_t filters = dice.between(8, 11);
  const ConvOptions options{.stride = dice.between(1, 2),
                            .padding = dice.between(0, 2),
                            .dilation = dice.between(1, 2),
                            .groups = groups};
  const Tensor x = random_param(g, plain_shape({dice.between(2, 4), groups * channels, 7, 6}));
  const Tensor w = random_param(g, plain_shape({groups * filters, channels, 3, dice.between(2, 3)}));
  const Tensor losses = sum(sin(conv2d(x, w, {}, options) / 4), {.axes = {1, 2, 3}});
  return outcome_of(g, grad_per_sample(losses, w));
}

TEST(SampleFilters, EqualTheInterpreters) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const std::vector<Routine> routines = expect_all_plans_equal_interpreter(seed, random_sample_filters);
    EXPECT_THAT(routines.front().code("convolutions"), testing::HasSubstr(".windows")) << "seed " << seed;
  }
}

TEST(SampleFilters, AreNotSeenInADepthwiseConvolution) {
  const Graph g;
  const Tensor x = random_param(g, plain_shape({2, 3, 7, 6}));
  const Tensor w = random_param(g, plain_shape({24, 1, 3, 3}));
  const Routine routine = g.compile(conv2d(x, w, {}, {.groups = 3}));
  EXPECT_THAT(routine.code("convolutions"), testing::Not(testing::HasSubstr(".windows")));
}

}  // namespace
}  // namespace graft::test
