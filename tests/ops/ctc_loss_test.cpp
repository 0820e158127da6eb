// What the table of cases does not reach in ctc_loss. The expected values come from counting paths.

#include <cmath>

#include "ops/ops.h"
#include "optim/accumulator.h"
#include "tests/support/backends.h"
#include "tests/support/fixture.h"

namespace graft::test {
namespace {

class CtcLoss : public OnEachBackend {
 protected:
  Tensor integers(const Row& axes, const Integers& values) const {
    return g.constant({.output = axes}, values);
  }
  Tensor frames(const Row& axes, const Floats& values) const {
    return g.param("frames", OpenShape::exactly({.output = axes}), init::values(values));
  }

  const float half = std::log(0.5F);
};
INSTANTIATE_ON_EACH_BACKEND(CtcLoss);

TEST_P(CtcLoss, CountsThePathsThatSpellTheTargets) {
  // Of the 8 paths through 3 frames, 1 spells nothing, 6 spell "a", 1 spells "aa" and none "aaa".
  const Tensor x = frames({4, 3, 2}, Floats(24, half));
  const Tensor targets = integers({4, 3}, Integers(12, 1));
  CtcOptions options{.target_lengths = integers({4}, {0, 1, 2, 3}), .reduction = Reduction::none};
  const float one_path = std::log(8.0F);
  const float six_paths = std::log(8.0F / 6);
  EXPECT_THAT(evaluate(ctc_loss(x, targets, options)), are_near({one_path, six_paths, one_path, infinity}));

  options.zero_infinity = true;
  options.reduction = Reduction::mean;
  const Tensor loss = ctc_loss(x, targets, options);
  Routine routine = g.compile(grad_update(loss));
  routine.run();
  EXPECT_NEAR(routine.item(loss), (one_path + six_paths + one_path / 2) / 4, 1e-6);
  const Floats gradient = x.read_grad();
  EXPECT_EQ(Floats(gradient.end() - 6, gradient.end()), Floats(6, 0));
}

TEST_P(CtcLoss, IgnoresPaddingAndClassesOfNoProbability) {
  const Tensor x = frames({1, 3, 2}, {-infinity, 0, half, half, NAN, infinity});
  const CtcOptions options{.input_lengths = integers({1}, {2}), .target_lengths = integers({1}, {1})};
  const Tensor loss = ctc_loss(x, integers({1, 3}, {1, -100, 0}), options);
  Routine routine = g.compile(grad_update(loss));
  routine.run();
  EXPECT_NEAR(routine.item(loss), 0, 1e-6);
  EXPECT_THAT(x.read_grad(), are_near({0, -1, -0.5, -0.5, 0, 0}));
}

TEST_P(CtcLoss, PassesOnNanInAFrame) {
  const Tensor x = frames({1, 2, 2}, {half, NAN, half, half});
  EXPECT_THAT(evaluate(ctc_loss(x, integers({1, 1}, {1}))), testing::ElementsAre(testing::IsNan()));
}

TEST_P(CtcLoss, TakesNoTargetsAndNoFrames) {
  const Tensor x = frames({2, 2, 2}, Floats(8, half));
  const CtcOptions options{.input_lengths = integers({2}, {2, 0}), .reduction = Reduction::none};
  EXPECT_THAT(evaluate(ctc_loss(x, integers({2, 0}, {}), options)), are_near({std::log(4.0F), 0}));
}

TEST_P(CtcLoss, OfABatchIsTheMeanOfItsParts) {
  const Size n = Graph::size("n");
  const Tensor x = g.input("x", {.batch = {n, 4}, .output = {3}});
  const Tensor targets = g.labels("targets", {.batch = {n}, .output = {2}});
  const Tensor bias = random_param("bias", {.output = {3}});
  const Tensor loss = ctc_loss(log_softmax(x + bias), targets);
  const Floats values = formula("x", 3 * 12);
  const Integers labels{1, 2, 2, 2, 2, 1};
  g.compile(grad_update(loss)).run({{x, values}, {targets, labels}});
  const Floats of_whole = bias.read_grad();

  const GradientAccumulator parts(loss);
  Routine add = g.compile(parts.add());
  add.run({{x, std::span(values).first(12)}, {targets, std::span(labels).first(2)}});
  add.run({{x, std::span(values).subspan(12)}, {targets, std::span(labels).subspan(2)}});
  g.compile(parts.finish()).run();
  EXPECT_THAT(bias.read_grad(), are_near(of_whole));
}

TEST_P(CtcLoss, RefusalsNameTheirCause) {
  const Tensor x = frames({1, 2, 3}, Floats(6, -1));
  const Tensor targets = integers({1, 1}, {1});
  EXPECT_REFUSED(ctc_loss(pick(x, 0, 0), targets), "must be [n, frames, classes]");
  EXPECT_REFUSED(ctc_loss(x, integers({1}, {1})), "must be [n, labels]");
  EXPECT_REFUSED(ctc_loss(x, targets * 1.0), "must hold integers");
  EXPECT_REFUSED(ctc_loss(x, integers({2, 1}, {1, 1})), "axis 0 of the targets is 2, but must be 1");
  EXPECT_REFUSED(ctc_loss(x, targets, {.blank = 3}), "the blank is 3, but must be at most 2");
  EXPECT_REFUSED(evaluate(ctc_loss(x, targets, {.input_lengths = integers({1}, {3})})), "the input lengths");
  EXPECT_REFUSED(evaluate(ctc_loss(x, targets, {.target_lengths = integers({1}, {2})})),
                 "the target lengths");
  for (const int32_t wrong : {-1, 0, 3})
    EXPECT_REFUSED(evaluate(ctc_loss(x, integers({1, 1}, {wrong}))), "is no class, or is the blank, 0");
}

}  // namespace
}  // namespace graft::test
