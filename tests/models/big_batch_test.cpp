#include <map>
#include <thread>

#include "graft.h"
#include "tests/support/files.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using Floats = std::vector<float>;
using Labels = std::vector<int32_t>;

constexpr int64_t samples = 8;

/// In batches of 2, the first has only ignored labels "y", and a mask of only zeros.
SharedDataset uneven_data() {
  return array_dataset({{"x", Array(scattered(samples * 3, 1), {samples, 3})},
                        {"target", Array(scattered(samples * 2, 2), {samples, 2})},
                        {"mask", Array(Floats{0, 0, 1, 1, 0, 1, 1, 1}, {samples})},
                        {"y", Array(Labels{-100, -100, 0, -100, 1, 0, 1, 1}, {samples})},
                        {"z", Array(Labels{0, 0, 0, 1, 1, 1, -100, 1}, {samples})}});
}

struct Net {
  explicit Net(std::shared_ptr<Communicator> ranks = nullptr)
      : g({.seed = 1, .threads = 1, .checked = true, .replicas = std::move(ranks)}) {}

  Tensor out(const Inputs& in) const { return layer(in["x"]); }
  Tensor errors(const Inputs& in) const { return sum(square(out(in) - in["target"]), {.axes = {-1}}); }
  Tensor penalty() const { return sum(square(layer.weight())); }
  Tensor smoothed(const Inputs& in) const {
    return cross_entropy(out(in), in["z"], {.class_weights = g.constant({0, 3}), .smoothing = 0.1});
  }

  Graph g;
  Linear layer{g.scope() / "layer", 2, {.inputs = 3}};
  Tensor weights = g.constant({0.25, 3});
  Tensor epoch = g.symbol("epoch", 2);
};

using Loss = Objective (*)(const Net&, const Inputs&);

Objective counted(const Tensor& loss, const Tensor& count) {
  Objective objective = loss;
  objective.count = count;
  return objective;
}

Tensor size_of_batch(const Inputs& in) {
  const Size n = in["x"].size(0);
  return make_op(in["x"].graph(),
                 {.name = "n", .shape = Shape{}, .forward = [&](const Slots& s) { s.v = n; }});
}

Tensor over_batch(const Tensor& total, const Inputs& in) {
  const Expr n = in["x"].size(0);
  return make_op({.name = "over_n", .operands = {total}, .forward = [&](const Slots& s) { s.v = s.v1 / n; }});
}

// clang-format off
const std::map<std::string, Loss> losses{
    {"ignored_labels", [](const Net& m, const Inputs& in) -> Objective {
       return cross_entropy(m.out(in), in["y"]); }},
    {"class_weights", [](const Net& m, const Inputs& in) -> Objective {
       return cross_entropy(m.out(in), in["z"], {.class_weights = m.weights, .smoothing = 0.1}); }},
    {"class_weights_and_a_count", [](const Net& m, const Inputs& in) {
       return counted(cross_entropy(m.out(in), in["y"], {.class_weights = m.weights}),
                      sum(not_equal(in["y"], -100))); }},
    {"scaled", [](const Net& m, const Inputs& in) -> Objective {
       return -(cross_entropy(m.out(in), in["y"]) * -3) / 2; }},
    {"regularised", [](const Net& m, const Inputs& in) -> Objective {
       return cross_entropy(m.out(in), in["y"]) + 0.1 * m.penalty() + 1; }},
    {"two_counts", [](const Net& m, const Inputs& in) -> Objective {
       return cross_entropy(m.out(in), in["y"]) + 0.5 * cross_entropy(m.out(in), in["z"]); }},
    {"three_counts_and_a_penalty", [](const Net& m, const Inputs& in) -> Objective {
       return cross_entropy(m.out(in), in["y"]) + mse(m.out(in), in["target"]) + 0.1 * sum(m.errors(in)) +
              m.penalty(); }},
    {"two_means", [](const Net& m, const Inputs& in) -> Objective {
       return huber(m.out(in), in["target"]) + mean(m.errors(in)); }},
    {"annealed", [](const Net& m, const Inputs& in) -> Objective {
       return m.epoch * cross_entropy(m.out(in), in["y"]) + mean(m.errors(in)) * (m.epoch / 4); }},
    {"learned_scale", [](const Net& m, const Inputs& in) -> Objective {
       return cross_entropy(m.out(in), in["y"]) * exp(-m.penalty()) + m.penalty(); }},
    {"summed_labels", [](const Net& m, const Inputs& in) -> Objective {
       return cross_entropy(m.out(in), in["y"], {.reduction = Reduction::sum}); }},
    {"summed_errors", [](const Net& m, const Inputs& in) -> Objective {
       return mse(m.out(in), in["target"], {.reduction = Reduction::sum}); }},
    {"unreduced", [](const Net& m, const Inputs& in) -> Objective {
       return mean(cross_entropy(m.out(in), in["y"], {.reduction = Reduction::none})); }},
    {"masked_mean", [](const Net& m, const Inputs& in) -> Objective {
       return sum(in["mask"] * m.errors(in)) / sum(in["mask"]); }},
    {"along_the_features", [](const Net& m, const Inputs& in) -> Objective {
       return mean(cumsum(softmax(m.out(in), -1), -1) * log_softmax(m.out(in), -1)); }},
    {"root", [](const Net& m, const Inputs& in) -> Objective {
       return sqrt(mse(m.out(in), in["target"])); }},
    {"dice", [](const Net& m, const Inputs& in) -> Objective {
       const Tensor p = sigmoid(m.errors(in));
       return 1 - 2 * sum(p * in["mask"]) / (sum(p) + sum(in["mask"]) + 1); }},
    {"smoothing_and_a_weight_of_0", [](const Net& m, const Inputs& in) -> Objective {
       return m.smoothed(in); }},
    {"divided_by_the_size", [](const Net& m, const Inputs& in) -> Objective {
       return sum(m.errors(in)) / size_of_batch(in); }},
    {"divided_by_an_operator", [](const Net& m, const Inputs& in) -> Objective {
       return over_batch(sum(m.errors(in)), in) + m.penalty(); }},
    {"integer_count", [](const Net& m, const Inputs& in) -> Objective {
       const Tensor mask = cast(in["mask"], ElementType::i32);
       return sum(mask * m.errors(in)) / maximum(sum(mask), 1); }},
    {"guarded_masked_mean", [](const Net& m, const Inputs& in) -> Objective {
       const Tensor count = sum(in["mask"]);
       return where(count > 0, sum(in["mask"] * m.errors(in)) / clamp(count, 1, 1e9), 0); }},
    {"focal", [](const Net& m, const Inputs& in) -> Objective {
       const Tensor each = cross_entropy(m.out(in), in["y"], {.reduction = Reduction::none});
       return sum(pow(1 - exp(-each), 2) * each) / (sum(not_equal(in["y"], -100)) + 1e-8); }},
    {"distillation", [](const Net& m, const Inputs& in) -> Objective {
       const Tensor gap = log_softmax(in["target"] / 2) - log_softmax(m.out(in) / 2);
       return 4 * mean(sum(softmax(in["target"] / 2) * gap, {.axes = {-1}})) + cross_entropy(m.out(in), in["y"]); }},
    {"balanced", [](const Net& m, const Inputs& in) -> Objective {
       const Tensor errors = mean(m.errors(in));
       return errors / stop_gradient(errors) + cross_entropy(m.out(in), in["y"]); }},
    {"mean_of_columns", [](const Net& m, const Inputs& in) -> Objective {
       return sum(mean(square(m.out(in)), {.axes = {0}})); }},
};
// clang-format on

struct Outcome {
  FitResult result;
  Floats weight;
};

Outcome train(Loss loss, int64_t batch, int64_t accumulate, std::shared_ptr<Communicator> ranks = nullptr) {
  const Net net(std::move(ranks));
  const SharedDataset data = uneven_data();
  const auto objective = [&](const Inputs& in, Mode) { return loss(net, in); };
  const FitOptions options{
      .steps = 2, .batch = batch, .accumulate = accumulate, .shuffle = false, .valid = data};
  const FitResult result = Trainer(net.g, objective, Sgd::Options{.lr = 0.1}).fit(data, options);
  return {result, net.layer.weight().read()};
}

/// Without a Trainer: two steps on all samples, and the loss after them.
std::pair<Floats, double> plain_loop(Loss build) {
  const Net net;
  const SharedDataset data = uneven_data();
  Inputs inputs(net.g, data->fields());
  Sampler sampler(*data, {.batch = samples});
  const Tensor loss = build(net, inputs).loss;
  Routine step = net.g.compile(grad_update(loss), Sgd(loss, {.lr = 0.1}).update());
  for (int i = 0; i < 2; ++i) step.run(inputs.bind(sampler.load(0)));
  return {net.layer.weight().read(), evaluate(loss, inputs.bind(sampler.load(0)))[0]};
}

class BigBatch : public ::testing::TestWithParam<std::pair<const std::string, Loss>> {
 protected:
  void expect_as_whole(const Outcome& found) const {
    EXPECT_THAT(found.weight, all_near(whole.first, 1e-5F));
    EXPECT_NEAR(found.result.valid.at("loss"), whole.second, 1e-5);
  }

  const Loss loss = GetParam().second;
  const std::pair<Floats, double> whole = plain_loop(loss);
};
INSTANTIATE_TEST_SUITE_P(, BigBatch, ::testing::ValuesIn(losses),
                         [](const auto& test) { return test.param.first; });

TEST_P(BigBatch, IsWhatAccumulationAndValidationGive) {
  const Outcome parts = train(loss, 2, 4);
  expect_as_whole(parts);
  EXPECT_NEAR(parts.result.train_loss, train(loss, samples, 1).result.train_loss, 1e-5);
}

TEST_P(BigBatch, IsWhatRanksGive) {
  std::vector<std::jthread> threads;
  for (const auto& ranks : local_replicas(3))
    threads.emplace_back([this, ranks] { expect_as_whole(train(loss, 2, 4, ranks)); });
}

TEST(Parts, OfAUsersLoopAreWeightedByTheLossesOwnCount) {
  const Graph g;
  const Size n = Graph::size("n");
  const Tensor w = g.param("w", {.input = Row{}, .output = {2}}, init::constant(0));
  const Tensor y = g.labels("y", {.batch = {n}});
  const Tensor loss =
      cross_entropy(broadcast_to(w, {.batch = {n}, .output = {2}}), y, {.class_weights = g.constant({1, 3})});
  const GradientAccumulator parts(loss);
  Routine add = g.compile(parts.add(n));
  for (const Labels& part : {Labels{-100, -100}, Labels{0, -100}, Labels{1}}) add.run({{y, part}});
  g.compile(parts.finish()).run();
  EXPECT_NEAR(parts.mean_loss().item(), std::log(2), 1e-6);
  EXPECT_THAT(w.read_grad(), all_near({0.25, -0.25}));
}

TEST(Parts, OfASumThatIsDividedByANumberTakeTheGivenCount) {
  const Graph g;
  const Tensor w = g.param("w", {.input = Row{}, .output = Row{}});
  const Tensor x = g.input("x", {.batch = {2}});
  const GradientAccumulator parts(sum(w * x) / 2);
  Routine add = g.compile(parts.add(2));
  for (const Floats& part : {Floats{1, 2}, Floats{3, 6}}) add.run({{x, part}});
  g.compile(parts.finish()).run();
  EXPECT_FLOAT_EQ(w.read_grad()[0], 3);
}

TEST(Parts, OfASumThatIsDividedByTheBatchGiveTheMean) {
  const Loss by_number = [](const Net& m, const Inputs& in) -> Objective {
    return sum(m.errors(in)) / 4 + 0.5 * sum(exp(m.out(in))) / 4 + m.penalty();
  };
  const auto [weight, loss] = plain_loop([](const Net& m, const Inputs& in) -> Objective {
    return mean(m.errors(in)) + mean(exp(m.out(in))) + m.penalty();
  });
  const Outcome parts = train(by_number, 4, 2);
  EXPECT_THAT(parts.weight, all_near(weight, 1e-5F));
  EXPECT_NEAR(parts.result.valid.at("loss"), loss, 1e-5);

  const Loss partly = [](const Net& m, const Inputs& in) -> Objective {
    return sum(m.errors(in)) / 4 + 0.01 * sum(m.errors(in));
  };
  const Loss masked = [](const Net& m, const Inputs& in) -> Objective {
    return sum(in["mask"] * m.errors(in)) / 4 / sum(in["mask"]);
  };
  for (const Loss as_written : {partly, masked})
    EXPECT_NEAR(train(as_written, 4, 2).result.valid.at("loss"), plain_loop(as_written).second, 1e-5);
}

TEST(Parts, OfVaryingLengthCountTheirElements) {
  struct Growing final : Dataset {
    int64_t size() const override { return 2; }
    std::vector<Field> fields() const override { return {{"y", ElementType::f32, {Field::varying}}}; }
    void fill(Batch& batch, std::span<const int64_t> chosen, uint64_t /*key*/) const override {
      std::ranges::fill(batch.floats("y", {1 + 2 * chosen[0]}), 4 * chosen[0]);
    }
  };
  const Graph g;
  const Tensor w = g.param("w", {.input = Row{}, .output = Row{}}, init::constant(0));
  const auto loss = [&](const Inputs& in, Mode) { return mse(w + 0 * in["y"], in["y"]); };
  EXPECT_DOUBLE_EQ(Evaluator(g, loss, Growing().fields()).run(Growing(), 1).at("loss"), 12);
  Trainer(g, loss, Sgd::Options{.lr = 0.5}).fit(Growing(), {.batch = 1, .accumulate = 2});
  EXPECT_NEAR(w.item(), 3, 1e-6);
}

TEST(Parts, GiveTotalsTheirOwnCounts) {
  const Net net;
  const auto loss = [&](const Inputs& in, Mode) {
    Objective objective = cross_entropy(net.out(in), in["y"], {.class_weights = net.weights});
    objective.totals["ones"] = sum(equal(in["y"], 1));
    objective.totals["masked"] = sum(in["mask"]);
    objective.totals["mean"] = mean(in["mask"]);
    return objective;
  };
  const SharedDataset data = uneven_data();
  const Scores scores = Evaluator(net.g, loss, data->fields()).run(*data, 3);
  EXPECT_DOUBLE_EQ(scores.at("ones"), 3.0 / 5);
  EXPECT_DOUBLE_EQ(scores.at("masked"), 5.0 / 8);
  EXPECT_NEAR(scores.at("mean"), 5.0 / 8, 1e-6);
}

TEST(Parts, GiveATotalForEachSequenceTheNumberOfSamples) {
  const Net net;
  const auto loss = [&](const Inputs& in, Mode) {
    Objective objective = cross_entropy(net.out(in), in["y"]);
    const Tensor ones = equal(in["y"], 1);
    objective.totals["labels"] = sum(ones);
    objective.totals["sequences"] = sum(min(ones, {.axes = {1}}));
    objective.totals["shares"] = sum(ones) / 2;
    return objective;
  };
  const SharedDataset data =
      array_dataset({{"x", Array(scattered(12, 1), {2, 2, 3})}, {"y", Array(Labels{1, 1, 0, 1}, {2, 2})}});
  const Scores scores = Evaluator(net.g, loss, data->fields()).run(*data, 1);
  EXPECT_DOUBLE_EQ(scores.at("labels"), 0.75);
  EXPECT_DOUBLE_EQ(scores.at("sequences"), 0.5);
  EXPECT_DOUBLE_EQ(scores.at("shares"), 0.75);
}

TEST(Parts, DoNotDivideATotalThatIsARatio) {
  const Net net;
  const auto loss = [&](const Inputs& in, Mode) {
    const Tensor& mask = in["mask"];
    Objective objective = mean(net.errors(in));
    objective.totals["masked_mean"] = sum(mask * equal(in["y"], 1)) / maximum(sum(mask), 1);
    objective.totals["mean_times_count"] = mean(mask) * sum(mask * 0 + 1);
    return objective;
  };
  const SharedDataset data = uneven_data();
  const Scores scores = Evaluator(net.g, loss, data->fields()).run(*data, 2);
  EXPECT_NEAR(scores.at("masked_mean"), 2.0 / 5, 1e-6);
  EXPECT_NEAR(scores.at("mean_times_count"), 5.0 / 8, 1e-6);
}

TEST(Validation, RefusesATotalThatIsAFormulaOfMeans) {
  const Net net;
  const auto loss = [&](const Inputs& in, Mode) {
    Objective objective = mean(net.errors(in));
    objective.totals["root"] = sqrt(objective.loss);
    return objective;
  };
  EXPECT_REFUSED(Evaluator(net.g, loss, uneven_data()->fields()), "'root' is a formula of means");
}

TEST(Smoothing, GivesNoLossAndNoGradientIfNoLabelHasWeight) {
  const Graph g;
  const Tensor w = g.param("w", {.input = Row{}, .output = {2}}, init::constant(1));
  const Tensor y = g.labels("y", {.batch = {2}});
  const Tensor loss = cross_entropy(broadcast_to(w, {.batch = {2}, .output = {2}}), y,
                                    {.class_weights = g.constant({0, 3}), .smoothing = 0.1});
  const Labels weightless{0, -100};
  g.compile(grad_update(loss)).run({{y, weightless}});
  EXPECT_THAT(w.read_grad(), all_near({0, 0}));
  EXPECT_EQ(evaluate(loss, {{y, weightless}})[0], 0);
}

TEST(Validation, AveragesTheBatchesOfALossWhoseSamplesAffectEachOther) {
  const Net net;
  const auto loss = [&](const Inputs& in, Mode) {
    return mean(square(in["mask"] - mean(in["mask"])) + 0 * net.errors(in));
  };
  const SharedDataset data = uneven_data();
  const FitResult result = Trainer(net.g, loss, Sgd::Options{}).fit(data, {.batch = 3, .valid = data});
  EXPECT_NEAR(result.valid.at("loss"), (3 * 2.0 / 9 + 3 * 2.0 / 9 + 2 * 0) / 8, 1e-6);
}

TEST(Parts, AreRefusedForALossWhoseSamplesAffectEachOther) {
  const std::vector<Loss> entangled{
      [](const Net& m, const Inputs& in) -> Objective { return max(m.errors(in)); },
      [](const Net& m, const Inputs& in) -> Objective { return mean(log_softmax(m.errors(in), 0)); },
      [](const Net& m, const Inputs& in) -> Objective { return mean(cumsum(m.errors(in), 0)); },
      [](const Net& m, const Inputs& in) -> Objective { return sum(over_batch(m.errors(in), in)); },
      [](const Net& m, const Inputs& in) -> Objective { return variance(m.errors(in)); },
      [](const Net& m, const Inputs& in) -> Objective {
        return sum(square(m.errors(in) / sum(m.errors(in))));
      },
      [](const Net& m, const Inputs& in) -> Objective {
        return mean(einsum("id,jd->ij", m.out(in), m.out(in)));
      }};
  const SharedDataset data = uneven_data();
  for (const Loss loss : entangled) {
    const Net net;
    const auto plain = [&](const Inputs& in, Mode) { return loss(net, in); };
    Trainer trainer(net.g, plain, Sgd::Options{});
    EXPECT_REFUSED(trainer.fit(data, {.batch = 2, .accumulate = 2}), "cannot be put together from parts");
    EXPECT_EQ(trainer.fit(data, {.batch = 4, .valid = data}).steps, 2);

    const auto with_count = [&](const Inputs& in, Mode) {
      return counted(loss(net, in).loss, sum(in["mask"]));
    };
    EXPECT_EQ(Trainer(net.g, with_count, Sgd::Options{})
                  .fit(data, {.batch = 4, .accumulate = 2, .valid = data})
                  .steps,
              1);
  }
}

TEST(Parts, OfSequenceModelsAndNormsNeedNoCount) {
  const Graph g({.threads = 1});
  const Lstm lstm(g.scope() / "lstm", 2);
  const BatchNorm norm(g.scope() / "norm");
  const auto loss = [&](const Inputs& in, Mode mode) {
    const Tensor last = lstm(in["x"], in["lengths"]).last;
    return mean(square(dropout(norm(last, mode), 0.5, mode)));
  };
  const SharedDataset data =
      array_dataset({{"x", Array(scattered(24, 1), {4, 3, 2})}, {"lengths", Array(Labels{1, 2, 3, 2}, {4})}});
  EXPECT_EQ(Trainer(g, loss, Sgd::Options{}).fit(data, {.batch = 2, .accumulate = 2, .valid = data}).steps,
            1);
}

}  // namespace
}  // namespace graft::test
