// Each test runs on every rank: those of mpiexec, or else three threads.
#include <thread>

#include "graft.h"
#include "models/train/task_loss.h"
#include "tests/support/files.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::HasSubstr;
using Ranks = std::shared_ptr<Communicator>;

void on_threads(const std::function<void(const Ranks&)>& body) {
  std::vector<std::jthread> threads;
  for (const Ranks& ranks : local_replicas(3)) threads.emplace_back(body, ranks);
}

void on_each_rank(const std::function<void(const Ranks&)>& body) {
  world().ranks->size() > 1 ? body(world().ranks) : on_threads(body);
}

GraphOptions options_for(const Ranks& ranks, Backend backend = Backend::fused) {
  return {.seed = 1, .threads = 1, .backend = backend, .checked = true, .replicas = ranks};
}

void expect_same_bits_on_all(const Graph& g) {
  for (const Tensor& tensor : training_tensors(g)) {
    std::vector<float> first = tensor.read();
    broadcast(*g.options().replicas, first);
    EXPECT_TRUE(tensor.read() == first) << tensor.name();
  }
}

struct Classifier {
  Classifier(const Ranks& ranks, const ModelSettings& settings)
      : g(options_for(ranks)),
        model(make_model(g.scope(), settings)),
        trainer(g, task_loss(*model, {}), AdamW::Options{.lr = 0.01, .clip = 0.1}) {}

  Graph g;
  std::unique_ptr<Model> model;
  Trainer trainer;
};

ModelSettings small_mlp() {
  return {.kind = "mlp", .input = {2}, .outputs = 2, .hidden = {8}, .dropout = 0.25};
}

TEST(Ranks, BucketedSumsHaveTheInterpretersBits) {
  on_each_rank([](const Ranks& ranks) {
    const auto sums = [&](Backend backend) {
      const Graph g(options_for(ranks, backend));
      std::vector<Tensor> all;
      for (const int64_t size : {1, 270'001, 0, 7}) {
        all.push_back(g.state(text("size", size), {.output = {size}}));
        all.back().write(scattered(size, ranks->rank()));
      }
      const auto add_up = [&] {
        for (const Tensor& each : all) each.value().reset() += merge(each.value());
        all[3].value().reset() += merge(all[3].value());  // Needs the sum before it.
        g.loop(2, [&](const Tensor&) { all[0].value().reset() += merge(all[0].value()); });
      };
      g.compile(g.code("sums", add_up)).run();
      expect_same_bits_on_all(g);
      return saved_values(g);
    };
    EXPECT_TRUE(sums(Backend::fused) == sums(Backend::interpreter));
  });
}

TEST(Ranks, ABucketStartsBeforeBackpropEndsAndNeedsNoMergeBuffer) {
  const auto step_among = [](int replicas) {
    const Graph g(options_for(local_replicas(replicas).front()));
    const auto model =
        make_model(g.scope(), {.kind = "mlp", .input = {4}, .outputs = 2, .hidden = {600, 600}});
    const Tensor loss = mean((*model)(g.input("x", {.batch = {8}, .output = {4}}), Mode::train));
    const GradientAccumulator parts(loss);
    return g.compile(parts.add_first(8), parts.finish());
  };
  const std::string code = step_among(2).code("overlap");
  ASSERT_THAT(code, HasSubstr("layers.0.weight.grad["));
  EXPECT_LT(code.find("start all-reduce"), code.find("layers.0.weight.grad[")) << code;
  EXPECT_GT(code.find("finish all-reduce"), code.rfind("start all-reduce")) << code;
  EXPECT_EQ(step_among(16).plan().arena_bytes, step_among(2).plan().arena_bytes);
}

TEST(Ranks, UnevenAndEmptySharesTrainAsOneProcessDoes) {
  on_each_rank([](const Ranks& ranks) {
    // An epoch's last batch has one sample.
    const SharedDataset train = spirals({.points = 22});
    const SharedDataset valid = spirals({.points = 8, .seed = 1});
    for (const int64_t accumulate : {1, 2, 3}) {
      const FitOptions options{.steps = 20, .batch = 7, .accumulate = accumulate, .valid = valid};
      Classifier alone(local_replicas(1).front(), small_mlp());
      Classifier shared(ranks, small_mlp());
      const FitResult wanted = alone.trainer.fit(train, options);
      const FitResult found = shared.trainer.fit(train, options);
      EXPECT_NEAR(found.train_loss, wanted.train_loss, 1e-5);
      EXPECT_NEAR(found.valid.at("loss"), wanted.valid.at("loss"), 1e-5);
      EXPECT_EQ(found.valid.at("accuracy"), wanted.valid.at("accuracy"));
      for (const Tensor& weight : shared.g.parameters())
        EXPECT_THAT(weight.read(), all_near(alone.g.find(weight.name()).read(), 1e-5F)) << weight.name();
      expect_same_bits_on_all(shared.g);
    }
  });
}

TEST(Ranks, AGradientPenaltyTrainsAsInOneProcess) {
  const auto trained_among = [](const Ranks& ranks) {
    const Graph g(options_for(ranks));
    const Linear layer(g.scope() / "layer", 2);
    const auto loss = [&](const Inputs& in, Mode mode) {
      const Tensor x = with_gradient(in["x"]);
      const Tensor logits = tanh(dropout(layer(x), 0.25, mode));
      return cross_entropy(logits, in["y"]) + mean(square(grad(sum(logits), x)));
    };
    Trainer(g, loss, Sgd::Options{.lr = 0.1}).fit(spirals({.points = 22}), {.steps = 8, .batch = 7});
    return layer.weight().read();
  };
  const std::vector<float> alone = trained_among(local_replicas(1).front());
  on_each_rank([&](const Ranks& ranks) { EXPECT_THAT(trained_among(ranks), all_near(alone, 1e-5F)); });
}

TEST(Ranks, AllStartFromTheFirstOnesWeightsAndShareRunningStatistics) {
  on_each_rank([](const Ranks& ranks) {
    const Graph g(options_for(ranks));
    const Tensor w = g.param("w", {.input = Row{}, .output = Row{}}, init::constant(1 + ranks->rank()));
    const RunningStatistics running{g.state("mean", {.output = {1}}), g.state("variance", {.output = {1}})};
    const auto loss = [&](const Inputs& in, Mode mode) {
      return mean(square(w * batch_norm(in["x"], {}, {}, running, mode)));
    };
    const std::vector<float> x{1, 2, 3, 4, 5, 6, 14};
    Trainer(g, loss, Sgd::Options{.lr = 0}).fit(array_dataset({{"x", Array(x, {7, 1})}}), {.batch = 7});
    EXPECT_EQ(w.item(), 1);
    EXPECT_NEAR(running.mean.item(), 0.1 * 5, 1e-6);
    expect_same_bits_on_all(g);
  });
}

TEST(Ranks, AllStartFromTheFirstOnesFrozenWeightsHoweverEachHoldsThem) {
  on_each_rank([](const Ranks& ranks) {
    const Graph g(options_for(ranks));
    const Tensor frozen =
        g.param("frozen", {.input = Row{}, .output = Row{}}, init::constant(2 + ranks->rank()));
    frozen.freeze();
    const bool is_held_narrow = ranks->rank() != 1;
    if (is_held_narrow) frozen.store_as(ElementType::bf16);
    const Tensor w = g.param("w", {.input = Row{}, .output = Row{}}, init::constant(1));
    const auto loss = [&](const Inputs& in, Mode) { return mean(square(in["y"] - frozen * w)); };
    const std::vector<float> y{1, 2, 3};
    Trainer(g, loss, Sgd::Options{.lr = 0.1}).fit(array_dataset({{"y", Array(y, {3})}}), {.steps = 1});
    EXPECT_EQ(frozen.read(), std::vector{2.0F});
    EXPECT_EQ(is_narrow(frozen.stored_type()), is_held_narrow);
    expect_same_bits_on_all(g);
  });
}

TEST(Ranks, OneRanksBadSampleSkipsTheStepOnAllAndOneRankStopsAll) {
  on_each_rank([](const Ranks& ranks) {
    const Graph g(options_for(ranks));
    const Tensor w = g.param("w", {.input = Row{}, .output = Row{}}, init::constant(0));
    const auto loss = [&](const Inputs& in, Mode) { return mean(square(in["y"] - w)); };
    const std::vector<float> y{1, 2, NAN};
    const FitResult result = Trainer(g, loss, Sgd::Options{.lr = 0.1})
                                 .fit(array_dataset({{"y", Array(y, {3})}}),
                                      {.steps = 5, .should_stop = [&] { return ranks->rank() == 1; }});
    EXPECT_EQ(result.steps, 1);
    EXPECT_EQ(result.skipped_steps, 1);
    EXPECT_EQ(w.item(), 0);
  });
}

TEST(Ranks, ARankWithOtherSettingsIsNamed) {
  on_threads([](const Ranks& ranks) {
    const bool differs = ranks->rank() == 2;
    EXPECT_REFUSED(
        Classifier(ranks, small_mlp()).trainer.fit(spirals(), {.steps = 2, .batch = differs ? 5 : 4}),
        differs ? "batch is 4 on rank 0 and 5 on rank 2" : "replica 2 has stopped");
  });
}

}  // namespace
}  // namespace graft::test
