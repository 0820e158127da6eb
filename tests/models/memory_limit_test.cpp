// Training within `GraphOptions::memory`.
#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "framework/runtime/buffer.h"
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

// Sample i has i + 1 tokens.
class GrowingSamples final : public Dataset {
 public:
  int64_t size() const override { return 23; }
  std::vector<Field> fields() const override { return {{.name = "x", .dims = {Field::varying, 2}}}; }
  int64_t length_of(int64_t sample) const override { return sample + 1; }
  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    const int64_t length =
        std::max(std::ranges::max(samples) + 1, heeds_least_length ? batch.least_length() : 0);
    const std::span<float> x = batch.floats("x", {length});
    for (size_t row = 0; row < samples.size(); ++row)
      std::ranges::fill(x.subspan(2 * row * length, 2 * length_of(samples[row])), 1);
  }

  bool heeds_least_length = true;
};

// The limit that a refusal names.
int64_t bytes_asked_for(const std::string& refusal) {
  return std::stoll(refusal.substr(refusal.find('=') + 1)) * 1'000'000;
}

class MemoryLimit : public testing::Test {
 protected:
  using Finish = std::function<Objective(const Tensor& rows, Mode)>;

  struct Trained {
    FitResult result;
    std::vector<float> weights;
  };

  // Each sample has values of 4 MB. Fused, they would need room for just one sample.
  Trained train(int64_t memory, const Finish& finish) {
    return train(memory, finish, samples, {.steps = 1, .batch = 23, .valid = samples});
  }

  static Trained train(int64_t memory, const Finish& finish, const Dataset& data, const FitOptions& options) {
    const Graph g({.seed = 3, .threads = 2, .backend = Backend::unfused, .memory = memory});
    const Linear first(g.scope() / "first", 1024, {.inputs = 2});
    const Linear second(g.scope() / "second", 1024, {.inputs = 2});
    const auto loss = [&](const Inputs& in, Mode mode) {
      // A mean over positions counts the padding. Dropout would have it pad as the whole step anyway.
      const bool has_positions = data.length_of(0) > 0;
      const Tensor x = has_positions ? mean(in["x"], {.axes = {1}}) : in["x"];
      const Tensor left = has_positions ? first(x) : dropout(first(x), 0.3, mode);
      const Tensor pairs = tanh(einsum("ni,nj->nij", left, second(x)));
      return finish(einsum("nij,nij->ni", pairs, softmax(pairs, 1)), mode);
    };
    const FitResult result = Trainer(g, loss, Sgd::Options{.lr = 1}).fit(data, options);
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
  const Trained in_parts = train(bytes_asked_for(refusal), squares);
  EXPECT_LT(samples.most_at_once, 23);
  EXPECT_NEAR(in_parts.result.train_loss, whole.result.train_loss, 1e-5);
  EXPECT_NEAR(in_parts.result.valid.at("loss"), whole.result.valid.at("loss"), 1e-5);
  EXPECT_THAT(in_parts.weights, testing::Pointwise(testing::FloatNear(1e-5F), whole.weights));
}

Objective mean_square(const Tensor& rows, Mode /*mode*/) { return mean(square(rows)); }

TEST_F(MemoryLimit, PadsPartsAsTheirWholeBatchOrRefusesThem) {
  if (runtime::is_sanitized) GTEST_SKIP() << "the sanitizer keeps freed memory";
  GrowingSamples data;
  const auto train_within = [&](int64_t memory) {
    return train(memory, mean_square, data, {.steps = 1, .batch = 23, .valid = data});
  };
  const Trained whole = train_within(0);
  const int64_t limit = bytes_asked_for(refusal_of([&] { train_within(1000); }));
  const Trained in_parts = train_within(limit);
  EXPECT_NEAR(in_parts.result.train_loss / whole.result.train_loss, 1, 1e-5);
  EXPECT_NEAR(in_parts.result.valid.at("loss") / whole.result.valid.at("loss"), 1, 1e-5);
  EXPECT_THAT(in_parts.weights, testing::Pointwise(testing::FloatNear(1e-5F), whole.weights));

  data.heeds_least_length = false;
  EXPECT_THAT(refusal_of([&] { train_within(limit); }), HasSubstr("does not pad 'x' to Batch::least_length"));
}

TEST_F(MemoryLimit, AResumedRunKeepsItsPartsThoughItHasMoreRoom) {
  if (runtime::is_sanitized) GTEST_SKIP() << "the sanitizer keeps freed memory";
  const ScratchFolder folder;
  std::optional<runtime::Buffer> ballast(std::in_place, 64'000'000, "ballast");
  ballast->poison();
  const int64_t limit = bytes_asked_for(refusal_of([&] { train(/*memory=*/1000, mean_square); }));
  FitOptions options{.steps = 2, .batch = 23, .out = folder / "run"};
  options.on_start = [&](int64_t, int64_t) { samples.most_at_once = 0; };
  options.should_stop = [] { return true; };
  train(limit, mean_square, samples, options);
  const int64_t part = samples.most_at_once;

  ballast.reset();
  options.existing = ExistingRun::resume;
  EXPECT_EQ(train(limit, mean_square, samples, options).result.steps, 2);
  EXPECT_EQ(samples.most_at_once, part);
  options.existing = ExistingRun::overwrite;
  train(limit, mean_square, samples, options);
  EXPECT_GT(samples.most_at_once, part);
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
