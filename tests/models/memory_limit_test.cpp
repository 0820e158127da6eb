// Training within `GraphOptions::memory`.
#include <algorithm>
#include <cmath>

#include "framework/runtime/sanitizer.h"
#include "graft.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Notes how many samples are loaded at once.
class WatchedSamples final : public Dataset {
 public:
  int64_t size() const override { return 23; }
  std::vector<Field> fields() const override { return {{.name = "x", .dims = {2}}}; }
  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    most_at_once = std::max(most_at_once, std::ssize(samples));
    const std::span<float> x = batch.floats("x");
    for (size_t i = 0; i < x.size(); ++i) x[i] = std::sin(static_cast<float>(2 * samples[i / 2] + i % 2));
  }

  mutable int64_t most_at_once = 0;
};

class MemoryLimit : public testing::Test {
 protected:
  using Finish = std::function<Objective(const Tensor& rows, Mode)>;

  struct Trained {
    FitResult result;
    std::vector<float> weights;
  };

  // Each sample has values of 4 MB. Fused, they would need room for just one sample.
  Trained train(int64_t memory, const Finish& finish) {
    const Graph g({.seed = 3, .threads = 2, .backend = Backend::unfused, .memory = memory});
    const Linear first(g.scope() / "first", 1024, {.inputs = 2});
    const Linear second(g.scope() / "second", 1024, {.inputs = 2});
    const auto loss = [&](const Inputs& in, Mode mode) {
      const Tensor left = dropout(first(in["x"]), 0.3, mode);
      const Tensor pairs = tanh(einsum("ni,nj->nij", left, second(in["x"])));
      return finish(einsum("nij,nij->ni", pairs, softmax(pairs, 1)), mode);
    };
    const FitResult result =
        Trainer(g, loss, Sgd::Options{.lr = 1}).fit(samples, {.steps = 1, .batch = 23, .valid = samples});
    return {.result = result, .weights = first.weight().read()};
  }

  WatchedSamples samples;
};

TEST_F(MemoryLimit, ThatARefusalNamesIsEnoughAndGivesTheSameStep) {
  if (runtime::is_sanitized) GTEST_SKIP() << "the sanitizer keeps freed memory";
  const Finish squares = [](const Tensor& rows, Mode) { return sqrt(mean(square(rows))) + sum(rows) / 1e5; };
  const Trained whole = train(/*memory=*/0, squares);
  EXPECT_EQ(std::exchange(samples.most_at_once, 0), 23);

  const std::string refusal = refusal_of([&] { train(/*memory=*/1000, squares); });
  ASSERT_THAT(refusal, AllOf(HasSubstr("this job needs `memory = "), HasSubstr("a batch of 1")));
  const int64_t megabytes = std::stoll(refusal.substr(refusal.find('=') + 1));
  const Trained in_parts = train(megabytes * 1'000'000, squares);
  EXPECT_LT(samples.most_at_once, 23);
  EXPECT_NEAR(in_parts.result.train_loss, whole.result.train_loss, 1e-5);
  EXPECT_NEAR(in_parts.result.valid.at("loss"), whole.result.valid.at("loss"), 1e-5);
  EXPECT_THAT(in_parts.weights, testing::Pointwise(testing::FloatNear(1e-5F), whole.weights));
}

TEST_F(MemoryLimit, SplitsNoBatchWhosePartsWouldGiveAnotherResult) {
  const auto expect_whole = [&](const Finish& finish, const std::string& cause) {
    EXPECT_THAT(refusal_of([&] { train(/*memory=*/1000, finish); }),
                AllOf(HasSubstr("a batch of 23"), HasSubstr("cannot be split"), HasSubstr(cause)));
  };
  expect_whole([](const Tensor& rows, Mode) { return mean(square(rows - mean(rows))); }, "affect each other");

  std::optional<BatchNorm> norm;
  const auto normalised = [&](const Tensor& rows, Mode mode) {
    if (!norm) norm.emplace(rows.graph().scope() / "norm", 1024);
    return mean(square((*norm)(rows, mode)));
  };
  expect_whole(normalised, "'norm.running_mean'");

  const auto counted = [](const Tensor& rows, Mode) {
    Objective objective = sum(rows) / 23;
    objective.count = sum(equal(rows, rows));
    return objective;
  };
  expect_whole(counted, "only its count");
}

}  // namespace
}  // namespace graft::test
