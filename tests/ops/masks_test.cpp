// What attention's masks hide has no effect, and masks that mean something else are refused.

#include "ops/ops.h"
#include "tests/support/backends.h"
#include "tests/support/fixture.h"

namespace graft::test {
namespace {

using testing::ElementsAre;
using testing::IsNan;

class Masks : public OnEachBackend {
 protected:
  static constexpr int64_t positions = 5;
  static constexpr int64_t length = 3;
  static constexpr int64_t width = 4;

  Tensor operand(const std::string& name, int64_t heads) const {
    return g.input(name, {.output = {1, heads, positions, width}}, GradSpec::require);
  }

  static Floats padded(const Tensor& t, float padding) {
    Floats values = formula(t.name(), t.shape().elements().number());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / width % positions >= length) values[i] = padding;
    }
    return values;
  }

  // The results of the queries that are no padding, and all gradients.
  std::vector<Floats> outcome(const AttentionOptions& options, float padding) const {
    const Tensor result = slice(attention(q, k, v, options), 2, {.stop = length});
    Routine routine = g.compile(result, grad_update(sum(square(result))));
    routine.run({{q, padded(q, padding)}, {k, padded(k, padding)}, {v, padded(v, padding)}});
    return {routine.read(result), routine.read_grad(q), routine.read_grad(k), routine.read_grad(v)};
  }

  void expect_no_effect_of_padding(const AttentionOptions& options) const {
    const std::vector<Floats> clean = outcome(options, 0);
    for (const float padding : {NAN, infinity, -infinity, 3e38F})
      EXPECT_EQ(outcome(options, padding), clean) << padding;
  }

  Tensor q = operand("q", 4);
  Tensor k = operand("k", 2);
  Tensor v = operand("v", 2);
  // Two queries with equal scores.
  Tensor zero = zeros(g, {.output = {1, 1, 2, 1}});
  Tensor values = g.constant({.output = {1, 1, 2, 1}}, Floats{2, 4});
};

TEST_P(Masks, PaddingBehindKeyLengthsHasNoEffect) {
  expect_no_effect_of_padding({.key_lengths = g.constant({.output = {1}}, Integers{length})});
}

TEST_P(Masks, PaddingBehindAMaskHasNoEffect) {
  expect_no_effect_of_padding({.mask = g.constant({1, 1, 1, 0, 0})});
}

TEST_P(Masks, LaterPositionsHaveNoEffectUnderTheCausalMask) {
  expect_no_effect_of_padding({.causal = true});
  expect_no_effect_of_padding({.causal = true, .offset = g.symbol("offset", 0)});
}

TEST_P(Masks, NanReachesTheQueriesThatSeeIt) {
  const Tensor spoilt = g.constant(values.shape(), Floats{2, NAN});
  EXPECT_THAT(evaluate(attention(zero, zero, spoilt, {.causal = true})), ElementsAre(2, IsNan()));
  EXPECT_THAT(evaluate(attention(zero, spoilt, values, {.causal = true})), ElementsAre(2, IsNan()));
  EXPECT_THAT(evaluate(attention(spoilt, zero, values, {.causal = true})), ElementsAre(2, IsNan()));

  const Tensor learned = g.param("learned", OpenShape::exactly(values.shape()));
  g.compile(grad_update(sum(attention(zero, spoilt, learned, {.causal = true})))).run();
  EXPECT_THAT(learned.read_grad(), testing::Each(IsNan()));
}

TEST_P(Masks, AMaskThatIsMeantToBeAddedIsRefused) {
  for (const float hides : {-infinity, -1e9F, -10000.F, 0.5F, NAN}) {
    const Tensor mask = g.constant({0, hides});
    EXPECT_REFUSED(evaluate(attention(zero, zero, values, {.mask = mask})), "as `bias`");
  }
}

TEST_P(Masks, KeyLengthsOutOfRangeAreRefused) {
  const Tensor lengths = g.labels("lengths", {.output = {1}});
  Routine routine = g.compile(attention(zero, zero, values, {.key_lengths = lengths}));
  for (const int32_t wrong : {5, 3, -1})
    EXPECT_REFUSED(routine.run({{lengths, Integers{wrong}}}),
                   "one of the key lengths 'lengths' is out of range");
  for (const int32_t right : {0, 2}) EXPECT_NO_THROW(routine.run({{lengths, Integers{right}}}));
}

TEST_P(Masks, ABiasIsAddedToTheScores) {
  const Tensor bias = param("bias", {{0, -infinity}, {0, std::log(3.F)}});
  const Tensor result = attention(zero, zero, values, {.bias = bias});
  EXPECT_THAT(evaluate(result), are_near({2, 3.5}));
  g.compile(grad_update(sum(result))).run();
  EXPECT_THAT(bias.read_grad(), are_near({0, 0, -0.375, 0.375}));
  expect_no_effect_of_padding({.bias = g.constant({0, 1, 0, -infinity, -infinity})});
}

TEST_P(Masks, AWindowHidesAllButTheLastKeys) {
  EXPECT_THAT(evaluate(attention(zero, zero, values, {.causal = true, .window = 1})), are_near({2, 4}));
  EXPECT_THAT(evaluate(attention(zero, zero, values, {.causal = true, .window = 2})), are_near({2, 3}));
  EXPECT_REFUSED(attention(zero, zero, values, {.window = 2}), "a window needs the causal mask");
}

INSTANTIATE_ON_EACH_BACKEND(Masks);

}  // namespace
}  // namespace graft::test
