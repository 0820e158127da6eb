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

}  // namespace
}  // namespace graft::test
