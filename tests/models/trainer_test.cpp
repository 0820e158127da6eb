#include <malloc.h>

#include "framework/base/random.h"
#include "framework/io/checkpoint.h"
#include "graft.h"
#include "models/train/task_loss.h"
#include "tests/models/small_inputs.h"
#include "tests/support/files.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// A small classifier of spirals with dropout, and its trainer.
struct Classifier {
  explicit Classifier(OptimizerSpec optimizer = AdamW::Options{.lr = 0.01}, uint64_t seed = 1)
      : g({.seed = seed, .threads = 1}),
        model(make_model(g.scope(),
                         {.kind = "mlp", .input = {2}, .outputs = 2, .hidden = {8}, .dropout = 0.25})),
        trainer(g, task_loss(*model, {}), std::move(optimizer)) {}

  Graph g;
  std::unique_ptr<Model> model;
  Trainer trainer;
};

/// Fits y = w, from w = 0.
struct Constant {
  Graph g{{.threads = 1}};
  Tensor w = g.param("w", {.input = Row{}, .output = Row{}}, init::constant(0));
  LossFunction loss = [this](const Inputs& in, Mode) { return mean(square(in["y"] - w)); };
};

/// Token sequences whose length each batch's first sample chooses, and each token's successor.
struct Sequences final : Dataset {
  int64_t size() const override { return 4000; }
  std::vector<Field> fields() const override {
    return {{"x", ElementType::i32, {Field::varying}}, {"y", ElementType::i32, {Field::varying}}};
  }
  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override {
    const int64_t length = 1 + random_bits(key, samples[0]) % 400;
    const std::span<int32_t> x = batch.ints("x", {length});
    const std::span<int32_t> y = batch.ints("y", {length});
    for (size_t i = 0; i < x.size(); ++i) {
      x[i] = random_bits(samples[0], i) % 7;
      y[i] = (x[i] + 1) % 7;
    }
  }
};

TEST(Trainer, TakesEverySampleOnceAnEpochWithASmallerLastBatch) {
  Constant c;
  std::vector<int64_t> sizes;
  std::vector<double> sums(2);
  const auto note = [&](const StepReport& step) {
    sizes.push_back(step.samples);
    sums.at(step.epoch - 1) += step.loss * step.samples;
  };
  Trainer(c.g, c.loss, Sgd::Options{.lr = 0})
      .fit(targets({1, 2, 4, 8, 16}), {.epochs = 2, .batch = 2, .on_step = note});
  EXPECT_THAT(sizes, ElementsAre(2, 2, 1, 2, 2, 1));
  EXPECT_THAT(sums, ElementsAre(341, 341));
}

TEST(Trainer, EndsAtTheEpochsOrTheStepsThatComeFirst) {
  const SharedDataset ten = spirals({.points = 10});
  EXPECT_EQ(planned_steps(ten, {.batch = 4}), 3);
  EXPECT_EQ(planned_steps(ten, {.epochs = 2, .batch = 4, .accumulate = 2}), 4);
  EXPECT_EQ(planned_steps(ten, {.epochs = 2, .steps = 5, .batch = 4}), 5);
  EXPECT_EQ(planned_steps(ten, {.epochs = 2, .steps = 50, .batch = 4}), 6);
  EXPECT_REFUSED(planned_steps(ten, {.epochs = INT64_MAX}), "at most 2147483647 steps");
  EXPECT_REFUSED(planned_steps(ten, {.batch = 0}), "batch must be at least 1");
}

TEST(Trainer, AccumulationEqualsOneBigBatchWithDropout) {
  const SharedDataset data = spirals({.points = 50});
  Classifier whole(Sgd::Options{.lr = 0.5});
  Classifier parts(Sgd::Options{.lr = 0.5});
  const double whole_loss = whole.trainer.fit(data, {.epochs = 3, .batch = 21}).train_loss;
  EXPECT_NEAR(parts.trainer.fit(data, {.epochs = 3, .batch = 7, .accumulate = 3}).train_loss, whole_loss,
              1e-6);
  for (const Tensor& weight : whole.g.parameters())
    EXPECT_THAT(parts.g.find(weight.name()).read(), all_near(weight.read())) << weight.name();
}

TEST(Trainer, WeightsBatchesByTheObjectivesCount) {
  Constant c;
  const auto positive_only = [&](const Inputs& in, Mode) {
    const Tensor counts = in["y"] > 0;
    Objective objective = sum(counts * square(in["y"] - c.w)) / maximum(sum(counts), 1);
    objective.count = sum(counts);
    objective.totals["large"] = sum(in["y"] > 3);
    objective.unit = 10;
    return objective;
  };
  const SharedDataset data = targets({1, 2, -1, -1, 6, -1, 3});
  const Scores scores = Evaluator(c.g, positive_only, data->fields()).run(*data, 2);
  EXPECT_DOUBLE_EQ(scores.at("loss"), 10 * (1 + 4 + 36 + 9) / 4.0);
  EXPECT_DOUBLE_EQ(scores.at("large"), 0.25);

  Trainer(c.g, positive_only, Sgd::Options{.lr = 0.5})
      .fit(data, {.batch = 2, .accumulate = 4, .shuffle = false});
  EXPECT_THAT(c.w.item(), DoubleNear(3, 1e-6));
}

TEST(Trainer, StopsEarlyAndKeepsTheBestModel) {
  const ScratchFolder folder;
  Constant c;  // w goes 2, 3, 3.5, 3.75, ...
  const SharedDataset valid = targets({3});
  std::vector<double> losses;
  FitOptions options{.epochs = 100, .valid = valid, .patience = 2, .out = folder.path()};
  options.on_validation = [&](const StepReport&, const Scores& scores) {
    losses.push_back(scores.at("loss"));
  };
  Trainer trainer(c.g, c.loss, Sgd::Options{.lr = 0.25});
  const FitResult result = trainer.fit(targets({4}), options);
  EXPECT_EQ(result.ending, Ending::stopped_early);
  EXPECT_EQ(result.best_step, 2);
  load(c.g, folder / "best.ckpt");
  EXPECT_EQ(c.w.item(), 3);

  options.existing = ExistingRun::resume;
  EXPECT_EQ(trainer.fit(targets({4}), options).steps, 4);
  EXPECT_THAT(losses, ElementsAre(1, 0, 0.25, 0.5625));
}

TEST(Trainer, ResumesMidEpochWithTheSameBitsAndTheSameLog) {
  const ScratchFolder folder;
  const SharedDataset data = spirals({.points = 50});
  FitOptions options{
      .epochs = 3, .batch = 4, .accumulate = 2, .valid = data, .out = folder / "whole", .log_every = 4};
  Classifier whole;
  const FitResult expected = whole.trainer.fit(data, options);

  options.out = folder / "pieces";
  options.existing = ExistingRun::resume;
  int steps = 0;
  options.should_stop = [&] { return ++steps % 5 == 0; };
  for (int piece = 1; piece <= 4; ++piece) {
    const FitResult result = Classifier().trainer.fit(data, options);
    EXPECT_EQ(result.ending, Ending::interrupted);
    EXPECT_EQ(result.steps, 5 * piece);
  }
  std::ofstream(folder / "pieces/metrics.jsonl", std::ios::app) << "{\"step\":21,\"loss\":1}\n{\"step\":2";
  Classifier last;
  EXPECT_EQ(last.trainer.fit(data, options).best, expected.best);
  EXPECT_EQ(saved_values(last.g), saved_values(whole.g));
  for (const std::string name : {"/metrics.jsonl", "/loss.svg"})
    EXPECT_EQ(read_file(options.out + name), read_file(folder / "whole" + name));
}

TEST(Trainer, GuardsAFolderThatHoldsARun) {
  const ScratchFolder folder;
  const SharedDataset data = spirals({.points = 20});
  FitOptions options{.steps = 3, .out = folder.path()};
  options.on_step = [&](const StepReport&) {
    EXPECT_REFUSED(Classifier().trainer.fit(data, {.out = folder.path(), .existing = ExistingRun::overwrite}),
                   "another process is training");
  };
  Classifier().trainer.fit(data, options);
  const std::string saved = read_file(folder / "last.ckpt");
  EXPECT_REFUSED(Classifier().trainer.fit(data, options), "already holds a run");

  options = {.steps = 2, .out = folder.path(), .existing = ExistingRun::resume};
  EXPECT_REFUSED(Classifier().trainer.fit(data, options), "is at step 3, and this run has only 2");
  options.batch = 5;
  EXPECT_REFUSED(Classifier(AdamW::Options{}, 2).trainer.fit(data, options),
                 "batch was 32, and is now 5\n  seed was 1, and is now 2");
  EXPECT_EQ(read_file(folder / "last.ckpt"), saved);

  std::filesystem::remove(folder / "last.ckpt");
  EXPECT_REFUSED(Classifier().trainer.fit(data, options), "no last.ckpt to resume");
  options.existing = ExistingRun::overwrite;
  const std::string own = folder.write("notes.txt", "mine");
  Classifier().trainer.fit(data, options);
  EXPECT_EQ(Checkpoint(folder / "best.ckpt").metadata().progress.step, 2);
  EXPECT_THAT(read_file(folder / "metrics.jsonl"), ::testing::MatchesRegex("\\{\"step\":2,[^\n]*\n"));
  EXPECT_EQ(read_file(own), "mine");
}

TEST(Trainer, ReportsSkippedStepsAndGivesUpOnADivergedRun) {
  const ScratchFolder folder;
  Constant c;
  std::vector<bool> skipped;
  Trainer trainer(c.g, c.loss, Sgd::Options{.lr = 0.5});
  const FitResult result = trainer.fit(
      targets({2, NAN, 4}),
      {.batch = 1, .shuffle = false, .out = folder.path(), .on_step = [&](const StepReport& step) {
         skipped.push_back(step.skipped);
       }});
  EXPECT_THAT(skipped, ElementsAre(false, true, false));
  EXPECT_EQ(result.train_loss, 4);
  EXPECT_THAT(read_file(folder / "summary.json"), HasSubstr("\"skipped_steps\":1"));
  EXPECT_REFUSED(trainer.fit(targets({NAN}), {.steps = 100}), "training has diverged");
  EXPECT_EQ(c.w.item(), 4);
}

TEST(Trainer, TellsABadLastBatchFromBadLastWeights) {
  Constant c;
  EXPECT_EQ(Trainer(c.g, c.loss, Sgd::Options{.lr = 0.5})
                .fit(targets({2, NAN}), {.batch = 1, .shuffle = false})
                .skipped_steps,
            1);
  EXPECT_EQ(Trainer(c.g, c.loss, Sgd::Options{}).fit(targets({NAN})).skipped_steps, 1);
  EXPECT_REFUSED(Trainer(c.g, c.loss, Sgd::Options{.lr = 1e30}).fit(targets({5})),
                 "the loss after the last step, 1, is not finite");
}

TEST(Trainer, TakesNoBatchThatCountsNothingForDivergence) {
  const Constant c;
  const auto loss = [&](const Inputs& in, Mode) {
    const Tensor count = sum(in["y"] > 0);
    Objective objective = sum(where(in["y"] > 0, square(in["y"] - c.w), 0)) / count;
    objective.count = count;
    return objective;
  };
  const FitOptions in_two_parts{.batch = 1, .accumulate = 2, .shuffle = false};
  EXPECT_EQ(Trainer(c.g, loss, Sgd::Options{.lr = 0.1}).fit(targets({0, 2}), in_two_parts).train_loss, 4);
  EXPECT_REFUSED(Trainer(c.g, loss, Sgd::Options{.lr = 1e30}).fit(targets({0, 2}), in_two_parts),
                 "has diverged");
}

TEST(Trainer, ChecksTheLastWeightsInTheModeThatIsAskedFor) {
  const Constant c;
  const auto loss = [&](const Inputs& in, Mode mode) {
    return c.loss(in, mode).loss + (mode == Mode::eval ? INFINITY : 0);
  };
  Trainer trainer(c.g, loss, Sgd::Options{});
  EXPECT_REFUSED(trainer.fit(targets({1}), {.final_check = Mode::eval}), "has diverged");
  EXPECT_EQ(trainer.fit(targets({1})).steps, 1);
}

TEST(Trainer, NamesMistakes) {
  Constant c;
  const SharedDataset data = targets({1, 2});
  const auto fit = [&](const LossFunction& loss, const FitOptions& options = {}) {
    return Trainer(c.g, loss, Sgd::Options{}).fit(data, options);
  };
  EXPECT_REFUSED(fit([](const Inputs& in, Mode) { return in["z"]; }), "no field 'z'; it has y");
  EXPECT_REFUSED(fit([&](const Inputs& in, Mode) { return in["y"] - c.w; }), "the loss must be a scalar");
  EXPECT_REFUSED(fit(c.loss, {.valid = spirals()}), "must have the fields of the training set");
  EXPECT_REFUSED(fit(c.loss, {.patience = 1}), "patience needs a validation set");
  EXPECT_REFUSED(fit(c.loss, {.existing = ExistingRun::resume}), "name its folder");
}

TEST(Trainer, RandomLengthsKeepMemoryFlat) {
  const Graph g({.threads = 1});
  const Embedding next(g.scope() / "next", 7, 7);
  const auto loss = [&](const Inputs& in, Mode) { return cross_entropy(next(in["x"]), in["y"]); };
  size_t early_peak = 0;
  size_t late_peak = 0;
  double last_loss = NAN;
  const auto measure = [&](const StepReport& step) {
    const struct mallinfo2 heap = ::mallinfo2();
    size_t& peak = step.step <= 300 ? early_peak : late_peak;
    peak = std::max(peak, heap.uordblks + heap.hblkhd);
    last_loss = step.loss;
  };
  Trainer(g, loss, AdamW::Options{.lr = 0.05})
      .fit(Sequences(), {.steps = 1000, .batch = 4, .on_step = measure});
  EXPECT_LT(last_loss, 0.05);
  // Some 150 lengths first appear after step 300, and the plan of each takes many kilobytes.
  EXPECT_LT(late_peak, early_peak + 100'000);
}

}  // namespace
}  // namespace graft::test
