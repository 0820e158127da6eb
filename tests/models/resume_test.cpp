#include <filesystem>
#include <map>
#include <thread>
#include <tuple>

#include "framework/io/checkpoint.h"
#include "graft.h"
#include "tests/models/small_inputs.h"
#include "tests/support/files.h"
#include "tests/support/saved_runs.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using Floats = std::vector<float>;

/// Fits y = a + b, from 0.
struct Sum {
  Tensor weight(const std::string& name) const {
    return g.param(name, {.input = Row{}, .output = Row{}}, init::constant(0));
  }
  Trainer trainer(const OptimizerSpec& spec) const {
    return {g, [this](const Inputs& in, Mode) { return mean(square(in["y"] - a - b)); }, spec};
  }

  std::shared_ptr<Communicator> ranks;
  Graph g{{.threads = 1, .replicas = ranks}};
  Tensor a = weight("a");
  Tensor b = weight("b");
};

std::map<std::string, std::string> files_in(const ScratchFolder& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path()))
    files[entry.path().filename()] = read_file(entry.path());
  return files;
}

void expect_near(const Graph& found, const Graph& wanted) {
  for (const Tensor& tensor : training_tensors(wanted)) {
    if (tensor.type() != ElementType::f32) continue;
    EXPECT_THAT(found.find(tensor.name()).read(), all_near(tensor.read(), 1e-5F)) << tensor.name();
  }
}

OptimizerSpec users_rule(double factor) {
  return {.rule = [factor](const WeightUpdate& u) { u.weight -= factor * u.lr * u.grad; }};
}

TEST(Resuming, RefusesAnotherOptimizer) {
  const std::vector<std::tuple<OptimizerSpec, OptimizerSpec, std::string>> changes{
      {Adam::Options{.lr = 0.1}, Adam::Options{.lr = 0.2}, "lr was 0.1, and is now 0.2"},
      {Adam::Options{.lr = schedule::step_decay(0.1, 100)},
       Adam::Options{.lr = schedule::step_decay(0.1, 101)}, "lr was"},
      {Adam::Options{}, Adam::Options{.beta2 = 0.99}, "beta2 was 0.999, and is now 0.99"},
      {Sgd::Options{.momentum = 0.9}, Sgd::Options{.momentum = 0.9, .nesterov = true}, "nesterov was 0"},
      {Sgd::Options{}, Sgd::Options{.only = named_like("a")}, "only was not set"},
      {Sgd::Options{.groups = {{.members = named_like("a"), .lr_scale = 2}}},
       Sgd::Options{.groups = {{.members = named_like("b"), .lr_scale = 2}}}, "groups[0] was"},
      {users_rule(2), users_rule(3), "numbers was"}};
  const SharedDataset data = targets({1, 2});
  for (const auto& [before, after, words] : changes) {
    const ScratchFolder folder;
    FitOptions options{.steps = 2, .out = folder.path(), .existing = ExistingRun::resume};
    Sum().trainer(before).fit(data, options);
    options.steps = 4;
    EXPECT_REFUSED(Sum().trainer(after).fit(data, options), words);
    EXPECT_EQ(Sum().trainer(before).fit(data, options).steps, 4);
  }
}

TEST(Resuming, RefusesOtherDataOfTheSameSize) {
  const ScratchFolder folder;
  const auto fit = [&](const Floats& train, const Floats& valid) {
    const SharedDataset held_out = targets(valid);
    return Sum()
        .trainer(Sgd::Options{})
        .fit(targets(train),
             {.batch = 2, .valid = held_out, .out = folder.path(), .existing = ExistingRun::resume});
  };
  fit({1, 2, 3}, {4});
  EXPECT_REFUSED(fit({1, 2, 3.5}, {4}), "the data has other samples");
  EXPECT_REFUSED(fit({2, 1, 3}, {4}), "the data has other samples");
  EXPECT_REFUSED(fit({1, 2, 3}, {5}), "the data has other samples");
  EXPECT_EQ(fit({1, 2, 3}, {4}).steps, 2);
}

TEST(Resuming, RepeatsARunWhoseCallbacksSetTheRateAndUnfreeze) {
  const ScratchFolder folder;
  const auto fit = [&](const std::string& out, int64_t steps, const std::shared_ptr<Communicator>& ranks) {
    const Sum sum{ranks};
    const Tensor rate = sum.g.scalar("rate", 0.5);
    sum.b.freeze();
    FitOptions options{.steps = steps, .out = folder / out, .existing = ExistingRun::resume};
    options.on_start = [&](int64_t done, int64_t /*steps*/) { sum.b.freeze(done < 2); };
    options.on_step = [&](const StepReport& step) {
      rate.fill(rate.item() / 2);
      sum.b.freeze(step.step < 2);
    };
    sum.trainer(Adam::Options{.lr = rate}).fit(targets({5}), options);
    EXPECT_GT(sum.b.item(), 0);
    return saved_values(sum.g);
  };
  for (const int count : {1, 2}) {
    std::vector<std::jthread> threads;
    for (const auto& ranks : local_replicas(count)) {
      threads.emplace_back([&fit, count, ranks] {
        fit(text("pieces", count), 4, ranks);
        const auto resumed = fit(text("pieces", count), 6, ranks);
        EXPECT_EQ(resumed, fit(text("whole", count), 6, ranks));
      });
    }
  }
}

TEST(Resuming, GoesOnFromARunOfTheVersionBefore) {
  const ScratchFolder folder;
  SavedRun whole;
  whole.fit(folder / "whole");
  std::filesystem::copy(GRAFT_FIXTURES "/run-0.2.0.ckpt", folder / "last.ckpt");
  ASSERT_EQ(Checkpoint(folder / "last.ckpt").metadata().progress.step, 5);
  SavedRun resumed;
  EXPECT_EQ(resumed.fit(folder.path()).ending, Ending::finished);
  expect_near(resumed.g, whole.g);
}

TEST(Resuming, GoesOnFromALoopOfTheVersionBefore) {
  const SavedLoop whole;
  whole.take_steps(12);
  const SavedLoop resumed;
  load(training_tensors(resumed.g), *open_model_file(GRAFT_FIXTURES "/loop-0.2.0.ckpt").tensors);
  resumed.take_steps(7);
  expect_near(resumed.g, whole.g);
}

TEST(Resuming, GoesOnFromAJobOfTheVersionBefore) {
  const ScratchFolder folder;
  const JobOptions options{.data = {.source = "spirals"},
                           .model = {.hidden = {4}},
                           .recipe = {.steps = 12},
                           .graph = {.seed = 1, .threads = 1}};
  Job whole(options);
  whole.fit();
  std::filesystem::copy(GRAFT_FIXTURES "/job-0.2.0.ckpt", folder / "last.ckpt");
  ASSERT_EQ(Checkpoint(folder / "last.ckpt").metadata().progress.step, 5);
  Job resumed(options);
  EXPECT_EQ(resumed.fit({.out = folder.path(), .existing = ExistingRun::resume}).steps, 12);
  expect_near(resumed.model().graph(), whole.model().graph());
}

TEST(Refitting, FollowsFreezingAndUnfreezing) {
  for (const int64_t accumulate : {1, 2}) {
    const Sum sum;
    Trainer trainer = sum.trainer(Adam::Options{.lr = 0.1});
    const FitOptions options{.steps = 1, .batch = 1, .accumulate = accumulate};
    sum.b.freeze();
    trainer.fit(targets({5, 5}), options);
    sum.a.freeze();
    sum.b.freeze(false);
    trainer.fit(targets({5, 5}), options);
    EXPECT_NEAR(sum.a.item(), 0.1, 1e-6);
    EXPECT_NEAR(sum.b.item(), 0.1, 1e-6);
  }
}

TEST(Refitting, UnfreezesInARunThatIsGivenMoreSteps) {
  const ScratchFolder folder;
  const Sum sum;
  Trainer trainer = sum.trainer(Adam::Options{.lr = 0.1});
  sum.b.freeze();
  trainer.fit(targets({5}), {.steps = 10, .out = folder.path()});
  sum.b.freeze(false);
  trainer.fit(targets({5}), {.steps = 11, .out = folder.path(), .existing = ExistingRun::resume});
  EXPECT_NEAR(sum.b.item(), 0.1, 1e-6);
}

TEST(Overwriting, KeepsTheOldRunUntilTheNewOneHasTakenAStep) {
  const ScratchFolder folder;
  Sum().trainer(Sgd::Options{}).fit(targets({1}), {.steps = 3, .out = folder.path()});
  const auto before = files_in(folder);

  FitOptions options{.steps = 20, .out = folder.path(), .existing = ExistingRun::overwrite};
  const Sum sum;
  const auto fails_to_run = [&](const Inputs& in, Mode) {
    return mean(in["y"] * sum.a * sum.g.input("unbound", {}));
  };
  EXPECT_REFUSED(Trainer(sum.g, fails_to_run, Sgd::Options{}).fit(targets({1}), options), "unbound");
  EXPECT_TRUE(files_in(folder) == before);
  EXPECT_REFUSED(Sum().trainer(Sgd::Options{}).fit(targets({NAN}), options), "diverged");
  EXPECT_TRUE(files_in(folder) == before);

  options.on_step = [](const StepReport& step) {
    if (step.step == 2) throw Error("stop");
  };
  EXPECT_REFUSED(Sum().trainer(Sgd::Options{}).fit(targets({2}), options), "stop");
  EXPECT_EQ(files_in(folder).size(), 1);
  EXPECT_EQ(Sum()
                .trainer(Sgd::Options{})
                .fit(targets({2}), {.steps = 2, .out = folder.path(), .existing = ExistingRun::resume})
                .steps,
            2);
}

}  // namespace
}  // namespace graft::test
