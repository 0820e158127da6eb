// What an operator declares of itself, and not its name, tells how a loss is put together from parts.

#include <string>

#include <gtest/gtest.h>

#include "framework/base/error.h"
#include "framework/tensor/op.h"
#include "ops/ops.h"
#include "optim/split_loss.h"

namespace graft::test {
namespace {

class OwnReduction : public testing::Test {
 protected:
  // The mean of the samples' errors, in two statements, which do not show what it is.
  Tensor average(const std::string& name, const OpTraits& traits) const {
    const auto forward = [&](const Slots& s) {
      const Place total = s.temp("total", {}) += s.v1;
      s.v = total / n;
    };
    return make_op(
        {.name = name, .operands = {errors}, .shape = Shape{}, .forward = forward, .traits = traits});
  }

  Graph g;
  Size n = g.size("n");
  Tensor errors = square(g.input("x", {.batch = {n}}) * g.param("w", {.input = Row{}, .output = Row{}}));
};

TEST_F(OwnReduction, ThatSaysItIsAMeanCanBeSplit) {
  const SplitLoss split(average("average", {.combines = OpTraits::Combines::by_mean}));
  EXPECT_NO_THROW(split.require_splittable(""));
  ASSERT_EQ(split.terms().size(), 1);
  EXPECT_TRUE(split.terms()[0].count);
}

TEST_F(OwnReduction, IsNotJudgedByItsName) {
  EXPECT_THROW(SplitLoss(average("mean", {})).require_splittable(""), Error);
}

TEST(MovedSamples, MakeALossThatCannotBeSplit) {
  const Graph g;
  const auto loss_through = [&](const Size& samples, const auto& move, int axis) {
    const std::string id = std::to_string(g.parameters().size());
    const Tensor x = g.input("x" + id, {.batch = {samples}, .output = {3}});
    const Tensor h = x * g.param("w" + id, {.input = Row{}, .output = {3}});
    return SplitLoss(mean(h * move(h, axis)));
  };
  const std::vector<std::function<Tensor(const Tensor&, int)>> moves{
      [](const Tensor& t, int axis) { return roll(t, axis, 1); },
      [](const Tensor& t, int axis) { return flip(t, axis); },
      [](const Tensor& t, int axis) { return cumsum(t, axis); },
      [](const Tensor& t, int axis) { return cumprod(t, axis); }};
  for (const Size& samples : {Graph::size("n"), Size(4)}) {
    for (size_t i = 0; i < moves.size(); ++i) {
      SCOPED_TRACE(text("move ", i, " of ", to_string(samples), " samples"));
      EXPECT_THROW(loss_through(samples, moves[i], 0).require_splittable(""), Error);
      EXPECT_NO_THROW(loss_through(samples, moves[i], 1).require_splittable(""));
    }
  }
}

TEST(MovedSamples, AreNotSeenInAnotherAxisOfTheBatchsSize) {
  const Graph g;
  const Tensor x = g.input("x", {.batch = {4, 4}, .output = {3}});
  const Tensor h = x * g.param("w", {.input = Row{}, .output = {3}});
  const Tensor time_first = tanh(swap_axes(h, 0, 1));
  EXPECT_NO_THROW(SplitLoss(mean(swap_axes(time_first, 0, 1))).require_splittable(""));
  EXPECT_NO_THROW(SplitLoss(mean(cumprod(h, 1))).require_splittable(""));
  EXPECT_NO_THROW(SplitLoss(mean(pick(stack({h, h, h, h}, 0), 0, 1))).require_splittable(""));
  EXPECT_THROW(SplitLoss(mean(h * roll(h, 0, 1))).require_splittable(""), Error);
}

TEST(MovedSamples, AreNotSeenInTheSegmentsOfAFixedBatch) {
  const Graph g;
  const Tensor labels = g.labels("labels", {.batch = {2}});
  const Tensor nodes = g.input("nodes", {.batch = {6}, .output = {3}});
  const Tensor h = nodes * g.param("w", {.input = Row{}, .output = {3}});
  const Tensor logits = segment_max(h, g.labels("graphs", {.batch = {6}}), 2);
  EXPECT_NO_THROW(SplitLoss(cross_entropy(logits, labels)).require_splittable(""));
}

}  // namespace
}  // namespace graft::test
