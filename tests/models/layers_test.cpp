#include <algorithm>
#include <cmath>

#include "graft.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;
using Integers = std::vector<int32_t>;
using Dims = std::vector<int64_t>;

class Layers : public FusedAndUnfused {
 protected:
  Tensor numbers(const Shape& shape) const {
    return g.constant(shape, scattered(shape.elements().number(), 7));
  }
  const Scope s = g.scope();
};
INSTANTIATE_FUSED_AND_UNFUSED(Layers);

TEST_P(Layers, InferTheirInputSizesAndNameTheirResults) {
  const Tensor images = numbers({.batch = {2}, .output = {6, 5, 5}});
  const Tensor sequences = numbers({.batch = {2, 3}, .output = {7}});
  const std::vector<std::tuple<Tensor, Dims, std::string, Dims>> cases{
      {Linear(s / "a" / 0, 4)(sequences), {2, 3, 4}, "a.0.weight", {4, 7}},
      {Linear(s / "b", 4, {.transposed = true})(sequences), {2, 3, 4}, "b.weight", {7, 4}},
      {Linear(s / "c", 4, {.lora_rank = 2})(sequences), {2, 3, 4}, "c.lora_a", {2, 7}},
      {Conv(s / "d", 4, {3, 2}, {.stride = 2, .groups = 2})(images), {2, 4, 2, 2}, "d.weight", {4, 3, 3, 2}},
      {Conv(s / "e", 4, {3}, {.padding = 1})(flatten(images, 2)), {2, 4, 25}, "e.weight", {4, 6, 3}},
      {BatchNorm(s / "f")(images, Mode::train), {2, 6, 5, 5}, "f.running_var", {6}},
      {GroupNorm(s / "g", 3)(images), {2, 6, 5, 5}, "g.bias", {6}},
      {LayerNorm(s / "h")(sequences), {2, 3, 7}, "h.bias", {7}},
      {RmsNorm(s / "i")(sequences), {2, 3, 7}, "i.weight", {7}},
      {Lstm(s / "j", 5)(sequences).outputs, {2, 3, 5}, "j.weight_ih", {20, 7}},
      {Gru(s / "k", 5)(sequences).outputs, {2, 3, 5}, "k.weight_ih", {15, 7}},
  };
  for (const auto& [result, dims, stored, stored_dims] : cases) {
    SCOPED_TRACE(stored);
    EXPECT_EQ(result.dims(), dims);
    EXPECT_EQ(result.name(), stored.substr(0, stored.rfind('.')));
    EXPECT_EQ(g.find(stored).dims(), stored_dims);
    EXPECT_THAT(evaluate(result), ::testing::Each(::testing::Lt(10)));
  }
}

TEST_P(Layers, WeightsStartWithinTheBoundOfTheirFanIn) {
  for (const Tensor& weight : {Linear(s / "plain", 20, {.inputs = 100}).weight(),
                               Linear(s / "transposed", 20, {.inputs = 100, .transposed = true}).weight(),
                               Conv(s / "conv", 20, {5, 5}, {.inputs = 4}).weight()}) {
    EXPECT_NEAR(std::ranges::max(weight.read()), 0.1, 0.002) << weight.name();
  }
}

TEST_P(Layers, PaddingChangesNoRecurrentResultOrGradient) {
  const Size length = Graph::size("length");
  // The length is an output axis here, as users who ignore rows have it.
  const Tensor x = g.input("x", {.batch = {1}, .output = {length, 3}});
  const Tensor lengths = g.labels("lengths", {.output = {1}});
  const Floats padded = scattered(15, 1);
  for (const Recurrent& layer : std::vector<Recurrent>{Lstm(s / "lstm", 4), Gru(s / "gru", 4)}) {
    const auto run = [&](const Recurrence& result, size_t steps) {
      const Tensor loss = sum(square(result.outputs)) + sum(result.last);
      Routine routine = g.compile(result.outputs, result.last, grad_update(loss));
      routine.run({{x, std::span(padded).first(3 * steps)}, {lengths, Integers{2}}});
      return std::tuple(routine.read(result.outputs), routine.read(result.last),
                        parameters_of(loss)[1].read_grad());
    };
    auto [outputs, last, gradient] = run(layer(x), 2);
    EXPECT_THAT(last, all_near({outputs.begin() + 4, outputs.end()}));
    outputs.resize(20);
    EXPECT_THAT(run(layer(x, lengths), 5),
                ::testing::FieldsAre(all_near(outputs), all_near(last), all_near(gradient)));
  }
}

TEST_P(Layers, AttentionDoesNotSeePadding) {
  const TransformerBlock block(s / "block", 4, 2, {.causal = false, .init = init::normal(1)});
  const Tensor padded = numbers({.batch = {1, 5}, .output = {4}});
  const Tensor lengths = g.constant({.batch = {1}}, Integers{3});
  const auto start = [](const Tensor& t) { return slice(t, 1, {.stop = 3}); };
  const Floats expected = evaluate(block(start(padded), Mode::eval));
  EXPECT_THAT(evaluate(start(block(padded, Mode::eval, {.lengths = lengths}))), all_near(expected));
  EXPECT_THAT(evaluate(start(block(padded, Mode::eval))), ::testing::Not(all_near(expected)));
}

TEST_P(Layers, BatchNormGoesOnAfterABatchOfOneSample) {
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {2}});
  const BatchNorm norm(s / "norm");
  const Tensor loss = mean(square(norm(x, Mode::train) - 1));
  const Sgd sgd(loss, {.lr = 0.1});
  Routine step = g.compile(grad_update(loss), sgd.update());
  step.run({{x, Floats{1, 2, 3, 6}}});
  step.run({{x, Floats{10, 20}}});
  EXPECT_EQ(sgd.status().steps.item(), 2);
  EXPECT_THAT(g.find("norm.running_mean").read(), all_near({1.18, 2.36}));
  EXPECT_THAT(g.find("norm.running_var").read(), all_near({1.1, 1.7}));
}

TEST_P(Layers, FrozenBatchNormUsesItsRunningStatisticsAndLeavesThemAlone) {
  const Tensor x = g.param("x", {.input = Row{}, .output = {2, 1}}, init::values({1, 5}));
  const Tensor loss = sum(square(BatchNorm(s / "norm", 1, {.epsilon = 0})(x, Mode::train)));
  const Tensor mean = g.find("norm.running_mean");
  const Tensor variance = g.find("norm.running_var");
  mean.fill(1);
  variance.fill(4);
  const Sgd sgd(loss, {.lr = 0});
  const auto loss_of_a_step = [&] {
    Routine step = g.compile(grad_update(loss), sgd.update());
    step.run();
    return step.item(loss);
  };

  freeze(g, "norm.*");  // After the norm was called.
  EXPECT_EQ(loss_of_a_step(), 4);
  EXPECT_THAT(x.read_grad(), all_near({0, 2}));
  EXPECT_EQ(mean.item(), 1);
  EXPECT_EQ(variance.item(), 4);

  unfreeze(g, "norm.bias");
  EXPECT_FLOAT_EQ(loss_of_a_step(), 2);
  EXPECT_FLOAT_EQ(mean.item(), 1.2F);
  EXPECT_FLOAT_EQ(variance.item(), 4.4F);
}

struct Scorer {
  Embedding words;
  Gru encoder;
  Linear head;
  explicit Scorer(const Scope& s)
      : words(s / "words", 50, 8), encoder(s / "encoder", 12), head(s / "head", 1) {}
  Tensor operator()(const Tensor& tokens, const Tensor& lengths, const Tensor& extras, Mode mode) const {
    return head(dropout(concat({encoder(words(tokens), lengths).last, extras}), 0.1, mode));
  }
};

TEST_P(Layers, MakeAUsersModelThatLearns) {
  const Size n = Graph::size("n");
  const Tensor tokens = g.labels("tokens", {.batch = {n, Graph::size("length")}});
  const Tensor lengths = g.labels("lengths", {.batch = {n}});
  const Tensor extras = g.input("extras", {.batch = {n}, .output = {2}});
  const Tensor score = g.input("score", {.batch = {n}});
  const Scorer model(s);
  const Tensor loss = huber(model(tokens, lengths, extras, Mode::train), score);
  const Tensor prediction = model(tokens, lengths, extras, Mode::eval);
  Routine step = g.compile(grad_update(loss), AdamW(loss, {.lr = schedule::cosine(0.03, 100)}).update());

  const Integers words{1, 2, 3, 1, 2, 3, 4, 0, 0};
  const Integers counts{3, 2, 1};
  const Floats features(6, 0.5);
  const Floats scores{1, -1, 0.5};
  const std::vector<Binding> batch{{tokens, words}, {lengths, counts}, {extras, features}, {score, scores}};
  for (int i = 0; i < 100; ++i) step.run(batch);
  EXPECT_THAT(evaluate(prediction, batch), all_near(scores, 0.15));
  EXPECT_THAT(g.find("head.weight").dims(), ElementsAre(1, 14));
}

TEST_P(Layers, RefuseWhatTheyCannotWorkWith) {
  const Tensor rows = numbers({.batch = {2}, .output = {4}});
  const Tensor sequences = numbers({.batch = {2, 3}, .output = {4}});
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { Linear(s / "a", 0); }, "a: outputs must be at least 1, not 0"},
      {[&] { Conv(s / "b", 4, {3, 3, 3}); }, "b: the window needs one size or two"},
      {[&] { Embedding(s / "c", 0, 4); }, "c: count must be at least 1"},
      {[&] { SelfAttention(s / "d", 10, 4); }, "d: a width of 10 cannot be split into 4 heads"},
      {[&] { Gru(s / "e", 4)(rows); }, "must be [n, length, inputs], not 2|4"},
      {[&] { Gru(s / "f", 4)(sequences, rows); }, "the lengths 'constant' must be [2]"},
      {[&] { Lstm(s / "g", 4)(sequences, {}, {rows}); }, "the initial state must be 2 tensors, not 1"},
  };
  for (const auto& [action, message] : cases) EXPECT_THAT(refusal(action), HasSubstr(message));
}

}  // namespace
}  // namespace graft::test
