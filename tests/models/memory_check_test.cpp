#include <algorithm>
#include <filesystem>

#include "graft.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(MemoryCheck, AModelThatCannotFitIsRefusedBeforeItsWeightsExist) {
  const JobOptions options{.data = {.source = "spirals"}, .model = {.hidden = {5'000'000, 5'000'000}}};
  constexpr int64_t weights = 100'000'000'000'000;
  EXPECT_THAT(refusal_of([&] { Job{options}; }),
              AllOf(HasSubstr("this job needs at least"), HasSubstr("smaller model"),
                    HasSubstr("weights " + bytes_text(weights).substr(0, 3))));
}

// Sample 5 is far longer than the others.
class OneLongSample final : public Dataset {
 public:
  explicit OneLongSample(int64_t longest) : longest_(longest) {}

  int64_t size() const override { return 8; }
  std::vector<Field> fields() const override {
    return {{.name = "x", .type = ElementType::i32, .dims = {Field::varying}}};
  }
  int64_t length_of(int64_t sample) const override { return sample == 5 ? longest_ : 2; }
  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    batch.ints("x", {std::ranges::count(samples, 5) > 0 ? longest_ : 2});
  }

 private:
  int64_t longest_;
};

TEST(MemoryCheck, TheLongestBatchIsRefusedBeforeTheFirstStep) {
  const Graph g;
  const Embedding embedding(g.scope() / "tokens", 1, 32);
  const Linear wide(g.scope() / "wide", 1 << 16, {.inputs = 32});
  // Each token needs a mean over them all, so the wide values of the whole batch are kept.
  const auto loss = [&](const Inputs& in, Mode) {
    const Tensor h = wide(embedding(in["x"]));
    return mean(tanh(h - mean(tanh(h))));
  };
  Trainer trainer(g, loss, Sgd::Options{});
  const ScratchFolder folder;
  FitOptions options{.steps = 1, .batch = 4, .out = folder / "run"};
  options.on_start = [](int64_t, int64_t) { throw Error("it has started"); };
  EXPECT_THAT(refusal_of([&] { trainer.fit(OneLongSample(4'000'000), options); }),
              AllOf(HasSubstr("to train on a batch of 4 with 4000000 tokens each"),
                    HasSubstr("lower `batch`"), HasSubstr("lower `context`")));
  EXPECT_TRUE(std::filesystem::is_empty(folder / "run"));
  options.on_start = {};
  options.steps = 2;
  int64_t tokens = 0;
  options.on_step = [&](const StepReport& report) { tokens += report.tokens; };
  trainer.fit(OneLongSample(3), options);
  EXPECT_EQ(tokens, 7 * 2 + 3) << "padding does not count";
}

TEST(MemoryCheck, ARunUsesThePlanThatWasPrepared) {
  const Graph g;
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}});
  const Tensor y = exp(x);
  Routine routine = g.compile(y);
  const int64_t bytes = routine.prepare({{Graph::size("n"), 3}});
  routine.run({{x, std::vector<float>(3)}});
  EXPECT_EQ(routine.planned_sizes().size(), 1);
  EXPECT_EQ(routine.plan().arena_bytes, bytes);
  EXPECT_THAT(routine.read(y), ::testing::Each(1));
}

}  // namespace
}  // namespace graft::test
