// Logits in chunks of rows.
#include <array>
#include <vector>

#include <gmock/gmock.h>

#include "ops/ops.h"
#include "optim/accumulator.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

// A language model's last step, in random sizes.
struct Head {
  const Graph& g;
  Dice& dice;
  int64_t n = dice.between(1, 3);
  int64_t length = dice.between(10, 14);
  int64_t classes = dice.pick<int64_t>({40, 67, 256});
  int64_t width = dice.between(2, 5);
  Tensor weight = random_param(g, plain_shape({classes, width}));

  Tensor labels(bool ignores_some = false) const {
    std::vector<int32_t> ids(static_cast<size_t>(n * length));
    for (int32_t& id : ids)
      id = ignores_some && dice.one_in(3) ? -100 : static_cast<int32_t>(dice.below(classes));
    return g.constant(plain_shape({n, length}), ids);
  }

  // The head is tied or not, and has a bias or not.
  Tensor logits(bool attends = false) const {
    const bool is_tied = dice.one_in(2);
    const Tensor states = is_tied ? reshape(embedding(weight, labels()), plain_shape({n, length, width}))
                                  : random_param(g, plain_shape({n, length, width}));
    const Tensor bias = dice.one_in(2) ? random_param(g, plain_shape({classes})) : Tensor();
    if (!attends) return linear(tanh(states), weight, bias);
    const Tensor one_head = unsqueeze(tanh(states), 1);
    return linear(squeeze(attention(one_head, one_head, one_head, {.causal = true}), 1), weight, bias);
  }
};

Tensor random_cross_entropy(const Head& head) {
  Dice& dice = head.dice;
  CrossEntropyOptions options{
      .smoothing = dice.one_in(2) ? 0.1 : 0,
      .reduction = dice.pick<Reduction>({Reduction::mean, Reduction::sum, Reduction::none})};
  if (dice.one_in(2))
    options.class_weights = exp(head.g.constant(plain_shape({head.classes}), dice.numbers(head.classes)));
  const Tensor logits = head.logits();
  const Tensor loss = cross_entropy(logits, head.labels(/*ignores_some=*/true), options);
  return 128.0 * sum(options.reduction == Reduction::none ? square(loss) : loss);
}

Tensor shifted_cross_entropy(const Head& head) {
  const Tensor logits = slice(head.logits(), 1, {.stop = -1});
  return cross_entropy(logits, slice(head.labels(), 1, {.start = 1}));
}

Tensor masked_likelihood(const Head& head) {
  const Tensor log_probabilities = log_softmax(head.logits());
  const Tensor labels = head.labels();
  const Tensor picked = squeeze(gather(log_probabilities, -1, unsqueeze(labels, -1)), -1);
  const Tensor is_counted = labels > 9;
  return -sum(picked * is_counted) / sum(is_counted);
}

Tensor divergence_from_a_teacher(const Head& head) {
  const Tensor teacher = log_softmax(stop_gradient(head.logits()) / 2.0);
  const Tensor student =
      log_softmax(dropout(flatten(head.logits(/*attends=*/true), 0, 1), 0.1, Mode::train) / 2.0);
  return sum(flatten(exp(teacher), 0, 1) * (flatten(teacher, 0, 1) - student));
}

// A parameter's gradient is all that `AnyMachine` gives back, so a figure goes into one.
Code report(const Tensor& figure) {
  const Tensor slot = random_param(figure.graph(), {});
  return figure.graph().code("report", [&] { slot.grad() = figure.value(); });
}

template <Tensor (*loss_of)(const Head&)>
Code training(const Head& head) {
  const Tensor loss = loss_of(head);
  const Code step = grad_update(loss);
  return sequence({step, report(loss)});
}

Code accumulation(const Head& head) {
  const GradientAccumulator parts(cross_entropy(head.logits(), head.labels(/*ignores_some=*/true)));
  const Code add = parts.add_first();
  return sequence({add, parts.finish()});
}

Code validation(const Head& head) {
  const Tensor logits = head.logits();
  const Tensor labels = head.labels();
  const Code loss = report(cross_entropy(logits, labels));
  return sequence({loss, report(sum(argmax(logits) * 1.0))});
}

Tensor log_of_the_total(const Head& head) { return log(sum(exp(head.logits()))); }
Tensor softmax_along_tokens(const Head& head) { return sum(square(softmax(head.logits(), 1))); }

// Gives how many of the cases ran in chunks.
int expect_equal_in_chunks(int cases, Code (*build)(const Head&)) {
  int chunked = 0;
  for (const uint64_t seed : seeds(cases)) {
    Dice dice(seed);
    Tensor random_step;
    AnyMachine code([&](const Graph& g) {
      random_step = g.random_step();
      return build({.g = g, .dice = dice});
    });
    scheduler::Options options = AnyMachine::options(machine_with(std::array{1, 2, 3, 7, 16, 64}[seed % 6]));
    options.chunks = {.fewest_columns = 32, .rows = dice.between(2, 8), .elements = 1};
    const auto wanted = code.gradients(std::nullopt);
    random_step.fill(0);  // For the same dropout.
    const auto got = code.gradients(options);
    for (size_t p = 0; p < wanted.size(); ++p)
      EXPECT_TRUE(agree(got[p], wanted[p])) << "seed " << seed << ", parameter " << p;
    chunked += ir::contains<ir::Loop>(code.program(options).code) ? 1 : 0;
  }
  return chunked;
}

TEST(WideRows, CrossEntropyRunsInChunksWithAllItsOptions) {
  EXPECT_EQ(expect_equal_in_chunks(12, training<random_cross_entropy>), 12);
  EXPECT_EQ(expect_equal_in_chunks(6, training<shifted_cross_entropy>), 6);
}

TEST(WideRows, ALossOfOnesOwnRunsInChunks) {
  EXPECT_EQ(expect_equal_in_chunks(6, training<masked_likelihood>), 6);
  EXPECT_EQ(expect_equal_in_chunks(6, training<divergence_from_a_teacher>), 6);
}

TEST(WideRows, AccumulationAndValidationRunInChunks) {
  EXPECT_EQ(expect_equal_in_chunks(2, accumulation), 2);
  EXPECT_EQ(expect_equal_in_chunks(3, validation), 3);
}

TEST(WideRows, RowsThatNeedEachOtherStayWhole) {
  EXPECT_EQ(expect_equal_in_chunks(2, training<log_of_the_total>), 0);
  EXPECT_EQ(expect_equal_in_chunks(2, training<softmax_along_tokens>), 0);
}

TEST(WideRows, MoreTokensTakeNoMoreMemoryForLogits) {
  constexpr int64_t vocabulary = 49152;
  const Graph g;
  const Size n = Graph::size("n");
  const Tensor logits =
      linear(g.input("x", {.batch = {n}, .output = {8}}), random_param(g, plain_shape({vocabulary, 8})));
  const Routine step = g.compile(grad_update(cross_entropy(logits, g.labels("y", {.batch = {n}}))));
  const int64_t row_bytes = vocabulary * size_of(ElementType::f32);
  for (const int64_t tokens : {2048, 8191})
    EXPECT_LT(step.plan({{"n", tokens}}).arena_bytes, 600 * row_bytes);
  EXPECT_THAT(step.code("gaps", {{"n", 2048}}), testing::HasSubstr("49168"))
      << "rows have a gap between them";
}

}  // namespace
}  // namespace graft::test
