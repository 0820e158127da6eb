// Kinds of wrong results that frameworks have shipped, each ruled out on every backend.

#include <algorithm>
#include <array>
#include <limits>

#include "framework/io/checkpoint.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

constexpr float nan = std::numeric_limits<float>::quiet_NaN();

auto near(const Floats& expected, float tolerance = 1e-6F) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

class Pitfalls : public testing::TestWithParam<Backend> {
 protected:
  Tensor param(const Floats& values, Row axes = {}) {
    if (axes.empty()) axes.emplace_back(values.size());
    return g.param(text('p', g.parameters().size()), {.input = Row{}, .output = axes}, init::values(values));
  }
  Tensor integers(const Integers& values) const { return g.constant({.output = {values.size()}}, values); }

  // Gives t's value, and leaves the gradients of its sum, weighted by `incoming`, in the parameters.
  Floats run(const Tensor& t, const Floats& incoming = {}) const {
    const Tensor loss = sum(incoming.empty() ? t : t * g.constant(t.shape(), incoming));
    Routine routine = g.compile(t, grad_update(loss));
    routine.run();
    return routine.read(t);
  }

  Graph g{{.threads = 2, .backend = GetParam(), .checked = true}};
};

TEST_P(Pitfalls, ASharedTensorIsComputedBeforeItsReadersInAnyOrder) {
  std::array<double, 3> factors{2, 3, 5};
  do {
    std::array<size_t, 3> order{0, 1, 2};
    do {
      const Tensor x = param({3});
      const Tensor h = x + 1;
      const std::array<Tensor, 3> terms{factors[0] * h, factors[1] * h, factors[2] * h};
      EXPECT_THAT(run(terms[order[0]] + terms[order[1]] + terms[order[2]]), ElementsAre(40));
      EXPECT_THAT(x.read_grad(), ElementsAre(10));
    } while (std::ranges::next_permutation(order).found);
  } while (std::ranges::next_permutation(factors).found);
}

TEST_P(Pitfalls, SoftmaxBackpropKeepsWhatItStillNeeds) {
  const Tensor x = param({0, std::log(3.0F)});
  EXPECT_THAT(run(softmax(x), {2, 6}), near({0.25, 0.75}));
  EXPECT_THAT(x.read_grad(), near({-0.75, 0.75}));
}

TEST_P(Pitfalls, AShiftInPlaceReadsTheOldValues) {
  const Tensor x = g.state("x", {.output = {4}}, {.init = init::values({1, 2, 3, 4})});
  const Index i = iterate(3);
  g.compile(g.code("by indices", [&] { x.value()(i + 1) = x.value()(i); })).run();
  EXPECT_THAT(x.read(), ElementsAre(1, 1, 2, 3));
  g.compile(g.code("by operators", [&] {
     x.value() = concat({slice(x, 0, {.stop = 1}), slice(x, 0, {.stop = 3})});
   })).run();
  EXPECT_THAT(x.read(), ElementsAre(1, 1, 1, 2));
}

TEST_P(Pitfalls, ARoutineSeesWeightsThatWereLoadedOrSteppedAfterItRan) {
  constexpr int channels = 32;
  const Tensor x = full(g, {.batch = {16}, .output = {channels, 4, channels}}, 2);
  const Tensor scale = param({1});
  const Tensor matrix = param(Floats(channels * channels, 1), {channels, channels});
  const Tensor filters = param(Floats(channels * channels, 1), {channels, channels, 1, 1});
  const std::vector<std::pair<Tensor, Tensor>> uses{
      {scale, scale * x}, {matrix, linear(x, matrix) / channels}, {filters, conv2d(x, filters) / channels}};
  const ScratchFolder folder;
  for (const auto& [weight, result] : uses) {
    Routine routine = g.compile(result);
    const auto evaluate = [&] {
      routine.run();
      return routine.read(result);
    };
    EXPECT_THAT(evaluate(), Each(2));

    const Floats fives(weight.floats().size(), 5);
    const TensorToSave saved{{.name = "w", .dims = weight.dims()}, std::as_bytes(std::span(fives))};
    write_checkpoint(folder / "w.ckpt", {}, {&saved, 1});
    Checkpoint(folder / "w.ckpt").read("w", weight.bytes());
    EXPECT_THAT(evaluate(), Each(10));

    g.compile(g.code("step", [&] { weight.value() -= 2; })).run();
    EXPECT_THAT(evaluate(), Each(6));
  }
}

TEST_P(Pitfalls, AConvolutionWaitsForComputedFiltersAndPassesOnTheirGradient) {
  const Tensor weight = param({1, 2}, {1, 1, 2});
  EXPECT_THAT(run(conv1d(param({1, 2, 4}, {1, 1, 3}), 3 * weight)), ElementsAre(15, 30));
  EXPECT_THAT(weight.read_grad(), ElementsAre(9, 18));
}

TEST_P(Pitfalls, ABranchNotTakenLeaksNoNan) {
  const Tensor x = param({-9, 4});
  EXPECT_THAT(run(sum(where(x > 0, sqrt(x), 3 * x))), ElementsAre(-25));
  EXPECT_THAT(x.read_grad(), ElementsAre(3, 0.25));

  const Tensor y = param({0, 1});
  for (const Tensor& singular : {log(y), 1 / y, rsqrt(y), pow(y, -1), tanh(log(y) * y), gelu(y / y)}) {
    run(where(y > 0, singular, y));
    EXPECT_EQ(y.read_grad()[0], 1) << singular.name();
  }
}

TEST_P(Pitfalls, NanIsNotHidden) {
  const Tensor x = param({nan});
  for (const Tensor& t : {relu(x), leaky_relu(x), elu(x), softplus(x), gelu(x), gelu_tanh(x), silu(x),
                          sigmoid(x), tanh(x), clamp(x, 0, 1), maximum(x, 0), minimum(x, 0)}) {
    EXPECT_THAT(run(t), ElementsAre(IsNan())) << t.name();
  }
  for (const Floats& values : {Floats{1, nan}, Floats{nan, 1}}) {
    const Tensor pair = param(values, {1, 1, 2});
    for (const Tensor& t : {max_pool1d(pair), global_max_pool(pair), max(pair), min(pair), logsumexp(pair)}) {
      EXPECT_THAT(run(t), ElementsAre(IsNan())) << t.name();
    }
  }
  const Tensor image = full(g, {.batch = {4}, .output = {32, 4, 32}}, nan);
  EXPECT_THAT(run(relu(linear(image, param(Floats(1024, 1), {32, 32})))), Each(IsNan()));
  EXPECT_THAT(run(max_pool2d(relu(conv2d(image, param(Floats(1024, 1), {32, 32, 1, 1}))))), Each(IsNan()));
}

TEST_P(Pitfalls, AFullyMaskedQueryGivesZeros) {
  const Tensor q = param({0, 0}, {1, 1, 2, 1});
  const Tensor v = param({2, 4}, {1, 1, 2, 1});
  EXPECT_THAT(run(attention(q, q, v, {.mask = g.constant({{1, 1}, {0, 0}})})), ElementsAre(3, 0));
  EXPECT_THAT(v.read_grad(), ElementsAre(0.5, 0.5));
  EXPECT_THAT(q.read_grad(), Each(0));
  EXPECT_THAT(run(attention(q, q, v, {.key_lengths = integers({0})})), Each(0));
}

TEST_P(Pitfalls, APowerOfZeroHasFiniteGradients) {
  const Tensor a = param({0, 3});
  const Tensor b = param({2, 2});
  EXPECT_THAT(run(pow(a, b)), near({0, 9}));
  EXPECT_THAT(a.read_grad(), near({0, 6}));
  EXPECT_THAT(b.read_grad(), near({0, 9.8875F}, 1e-4F));
  EXPECT_THAT(run(pow(a, 0)), Each(1));
  EXPECT_THAT(a.read_grad(), Each(0));
}

TEST_P(Pitfalls, OverlappingWindowsAndTiesKeepTheGradientsSum) {
  const Tensor x = param({4, 2, 1}, {1, 1, 3});
  EXPECT_THAT(run(max_pool1d(x, {.stride = 1})), ElementsAre(4, 2));
  EXPECT_THAT(x.read_grad(), ElementsAre(1, 1, 0));

  const Tensor tie = param({7, 7, 7, 7}, {1, 1, 2, 2});
  run(max_pool2d(tie));
  EXPECT_THAT(tie.read_grad(), ElementsAre(1, 0, 0, 0));
  for (const Tensor& t : {max(tie), min(tie), einsum_max("ncij->", tie)}) {
    run(t);
    EXPECT_THAT(tie.read_grad(), Each(0.25)) << t.name();
  }
}

TEST_P(Pitfalls, RepeatedIndicesAddUp) {
  const Tensor table = param({0, 0, 0});
  run(gather(table, 0, integers({2, 0, 2})), {1, 5, 3});
  EXPECT_THAT(table.read_grad(), ElementsAre(5, 0, 4));

  constexpr int count = 30000;
  constexpr int width = 16;
  Integers ids(count, 2);
  for (size_t i = 0; i < ids.size(); i += 3) ids[i] = 0;
  run(gather(table, 0, integers(ids)));
  EXPECT_THAT(table.read_grad(), ElementsAre(10000, 0, 20000));

  const Tensor rows = param(Floats(3 * width), {3, width});
  run(embedding(rows, integers(ids)));
  Floats expected;
  for (const float uses : table.read_grad()) expected.insert(expected.end(), width, uses);
  EXPECT_EQ(rows.read_grad(), expected);
}

TEST_P(Pitfalls, DropoutUsesOneMaskForwardAndBack) {
  const Tensor x = param(Floats(64, 1));
  const Tensor kept = dropout(x, 0.5, Mode::train);
  const Floats first = run(kept);
  EXPECT_THAT(first, testing::AllOf(Each(testing::AnyOf(0, 2)), testing::Contains(0), testing::Contains(2)));
  EXPECT_EQ(x.read_grad(), first);

  const Floats second = run(kept);
  EXPECT_NE(second, first);
  const Tensor loss = sum(kept);
  g.compile(zero_grads(loss), backprop(loss)).run();
  EXPECT_EQ(x.read_grad(), second);
}

TEST_P(Pitfalls, BatchNormOverOneValueStaysFinite) {
  const Tensor x = param({3}, {1, 1});
  const RunningStatistics running{g.state("mean", {.output = {1}}),
                                  g.state("variance", {.output = {1}}, {.init = init::constant(1)})};
  const Tensor y = batch_norm(x, param({2}), param({0.5}), running, Mode::train);
  Routine step = g.compile(y, grad_update(sum(y)), commit_state(y));
  step.run();
  EXPECT_THAT(step.read(y), ElementsAre(0.5));
  EXPECT_THAT(x.read_grad(), ElementsAre(0));
  EXPECT_THAT(running.mean.read(), near({0.3F}));
  EXPECT_THAT(running.variance.read(), ElementsAre(1));
}

TEST_P(Pitfalls, SaturatedActivationsHaveTheirLimitsAsSlopes) {
  const Tensor x = param({-1e30F, -50, 0, 50, 1e30F});
  for (const Tensor& t : {gelu(x), gelu_tanh(x), silu(x), softplus(x)}) {
    run(t);
    EXPECT_THAT(x.read_grad(), near({0, 0, 0.5, 1, 1})) << t.name();
  }
  EXPECT_THAT(run(tanh(x)), near({-1, -1, 0, 1, 1}));
  EXPECT_THAT(run(sigmoid(x)), near({0, 0, 0.5, 1, 1}));
  run(binary_cross_entropy(x, zeros(g, x.shape()), {.reduction = Reduction::sum}));
  EXPECT_THAT(x.read_grad(), near({0, 0, 0.5, 1, 1}));
}

TEST_P(Pitfalls, LargeAndInfiniteLogitsDoNotOverflow) {
  const Tensor x = param({1e4, 1e4, -infinity}, {1, 3});
  EXPECT_THAT(run(softmax(x)), ElementsAre(0.5, 0.5, 0));
  EXPECT_THAT(run(logsumexp(x)), near({10000.693F}, 1e-3F));
  EXPECT_THAT(run(cross_entropy(x, integers({1}))), near({std::log(2.0F)}));
  EXPECT_THAT(x.read_grad(), ElementsAre(0.5, -0.5, 0));
}

TEST_P(Pitfalls, ALongSumKeepsItsMass) {
  Floats values(1'000'001, 0.5);
  values[0] = 4096;
  const Tensor x = g.constant({.output = {values.size()}}, values);
  EXPECT_THAT(evaluate(l2_norm(x)), near({4126.4F}, 0.05F));
  EXPECT_THAT(evaluate(sqrt(sum(square(x)))), near({4126.4F}, 0.05F));
}

TEST_P(Pitfalls, WithEveryLabelIgnoredLossAndGradientAreZero) {
  const Tensor logits = param({1, 2, nan, infinity}, {2, 2});
  for (const double smoothing : {0.0, 0.1}) {
    EXPECT_THAT(run(cross_entropy(logits, integers({-100, -100}), {.smoothing = smoothing})), ElementsAre(0));
    EXPECT_THAT(logits.read_grad(), Each(0));
  }
}

TEST_P(Pitfalls, ALossNeverBroadcasts) {
  const Tensor prediction = param({1, 2, 3}, {3, 1});
  EXPECT_THAT(run(mse(prediction, g.constant({1, 2, 6}))), near({3}));
  EXPECT_REFUSED(mse(prediction, g.constant({{1, 2, 3}, {1, 2, 3}, {1, 2, 3}})), "must match one to one");
  EXPECT_REFUSED(l1(prediction, g.number(1)), "must match one to one");
  EXPECT_REFUSED(huber(prediction, g.constant({1, 2})), "a size of the targets is 2, but must be 3");
}

TEST_P(Pitfalls, AnIndexOutOfRangeIsAnErrorThatNamesIt) {
  const Tensor table = param(Floats(9), {3, 3});
  const Tensor ids = g.labels("ids", {.output = {3}});
  const Tensor column = unsqueeze(ids, 1);
  for (const Tensor& t : {cross_entropy(table, ids), embedding(table, ids), gather(table, 1, column),
                          scatter_add(table, 1, column, zeros(g, column.shape())), one_hot(ids, 3) * table}) {
    SCOPED_TRACE(t.name());
    Routine routine = g.compile(grad_update(sum(t)));
    for (const int32_t wrong : {-5, 3}) {
      const Integers values{0, wrong, 2};
      EXPECT_THAT(refusal_of([&] { routine.run({{ids, values}}); }),
                  testing::ContainsRegex(text("index ", wrong, " from .*ids.* is out of range")));
    }
    EXPECT_NO_THROW(routine.run({{ids, Integers{0, 1, 2}}}));
  }
}

INSTANTIATE_ON_EACH_BACKEND(Pitfalls);

}  // namespace
}  // namespace graft::test
