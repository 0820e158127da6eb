// Layers that take lengths: what lies beyond them has no effect.

#include "models/layers/recurrent.h"
#include "models/layers/transformer.h"
#include "ops/ops.h"
#include "tests/support/backends.h"
#include "tests/support/fixture.h"

namespace graft::test {
namespace {

class Padding : public OnEachBackend {
 protected:
  static constexpr int64_t width = 4;

  // The result and all gradients, where the first sample's second step is padding.
  std::vector<Floats> outcome(const Tensor& result, float padding) const {
    Floats values = formula("x", x.shape().elements().number());
    std::fill_n(values.begin() + width, width, padding);
    Routine routine = g.compile(result, grad_update(sum(square(result))));
    routine.run({{x, values}, {lengths, Integers{1, 2}}});
    std::vector<Floats> all{routine.read(result), routine.read_grad(x)};
    for (const Tensor& parameter : g.parameters()) all.push_back(parameter.read_grad());
    return all;
  }

  void expect_no_effect_of_padding(const Tensor& result) const {
    const std::vector<Floats> clean = outcome(result, 0.5);
    for (const float padding : {NAN, infinity, -infinity, 3e38F})
      EXPECT_EQ(outcome(result, padding), clean) << padding;
  }

  void expect_lengths_to_be_checked(const Tensor& result) const {
    Routine routine = g.compile(result);
    const Floats values = formula("x", x.shape().elements().number());
    for (const int32_t wrong : {5, 3, -1})
      EXPECT_REFUSED(routine.run({{x, values}, {lengths, Integers{1, wrong}}}),
                     "lengths 'lengths' is out of range");
    EXPECT_NO_THROW(routine.run({{x, values}, {lengths, Integers{0, 2}}}));
  }

  Tensor x = g.input("x", {.batch = {2, 2}, .output = {width}}, GradSpec::require);
  Tensor lengths = g.labels("lengths", {.batch = {2}});
};

TEST_P(Padding, HasNoEffectOnAnLstm) {
  expect_no_effect_of_padding(Lstm(g.scope() / "lstm", 3)(x, lengths).outputs);
}

TEST_P(Padding, HasNoEffectOnAGru) {
  expect_no_effect_of_padding(Gru(g.scope() / "gru", 3)(x, lengths).last);
}

TEST_P(Padding, HasNoEffectOnSelfAttention) {
  const SelfAttention layer(g.scope() / "attention", width, 2, {.causal = false});
  expect_no_effect_of_padding(pick(layer(x, Mode::train, {.lengths = lengths}), 1, 0));
}

TEST_P(Padding, HasNoEffectOnATransformerBlock) {
  const TransformerBlock block(g.scope() / "block", width, 2, {.causal = false});
  expect_no_effect_of_padding(pick(block(x, Mode::train, {.lengths = lengths}), 1, 0));
}

TEST_P(Padding, LengthsOutOfRangeAreRefused) {
  expect_lengths_to_be_checked(Lstm(g.scope() / "lstm", 3)(x, lengths).last);
  expect_lengths_to_be_checked(Gru(g.scope() / "gru", 3)(x, lengths).outputs);
  expect_lengths_to_be_checked(
      TransformerBlock(g.scope() / "block", width, 2)(x, Mode::eval, {.lengths = lengths}));
}

INSTANTIATE_ON_EACH_BACKEND(Padding);

}  // namespace
}  // namespace graft::test
