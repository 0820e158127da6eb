// tests/fixtures/models.py and sample_gradients.py have PyTorch's side of these cases.
#include <algorithm>

#include "framework/tensor/grad.h"
#include "ops/reduce.h"
#include "tests/support/fixture.h"
#include "tests/support/model_problem.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

constexpr int steps = 10;
constexpr int64_t classes = 11;
constexpr Tolerance tolerance{.relative = 1e-4, .absolute = 1e-5};

struct Case {
  std::string name;
  ModelSettings settings;
  int64_t batch = 0;
  int64_t length = 0;
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

std::vector<Case> cases() {
  return {
      {"mlp", {.kind = "mlp", .input = {6, 7}, .outputs = classes}, 9},
      {"cnn", {.kind = "cnn", .input = {1, 10, 13}, .outputs = classes}, 3},
      {"resnet20", {.kind = "resnet20", .input = {3, 8, 8}, .outputs = classes, .width = 8}, 6},
      {"lstm", {.kind = "lstm", .outputs = classes, .hidden = {40, 24}, .width = 12}, 5, 7},
      {"gru", {.kind = "gru", .outputs = classes, .hidden = {40}, .width = 12}, 5, 7},
      {"gpt",
       {.kind = "gpt", .outputs = classes, .layers = 2, .heads = 3, .width = 48, .context = 16},
       3,
       13},
      {"gpt_lora",
       {.kind = "gpt",
        .outputs = classes,
        .layers = 1,
        .heads = 2,
        .width = 32,
        .context = 8,
        .lora_rank = 3},
       3,
       8},
  };
}

void write_starting_values(const Tensor& parameter) {
  std::vector<float> values = formula(parameter.name(), std::ssize(parameter.floats()));
  const double divisor = is_vector(parameter) ? 8 : std::sqrt(parameter.shape().after(1).elements().number());
  const double centre = is_vector(parameter) && parameter.name().ends_with("weight") ? 1 : 0;
  for (float& value : values) value = static_cast<float>(centre + value / divisor);
  parameter.write(values);
}

OptimizerSpec optimizer_for(const Case& c) {
  if (c.name == "resnet20") return Sgd::Options{.lr = 0.01, .momentum = 0.9, .weight_decay = 5e-4, .clip = 1};
  return AdamW::Options{.lr = 3e-3, .eps = 1e-4, .clip = 1};
}

// Also that the model has each of PyTorch's tensors, in its layout, and no other.
void expect_stored_values(const Graph& g, const Fixture& expected, const std::string& prefix) {
  auto missing = std::ranges::count_if(expected.arrays(),
                                       [&](const auto& array) { return array.first.starts_with(prefix); });
  for (const Tensor& tensor : g.stored()) {
    if (tensor.saved() != Saved::with_model) continue;
    const ExpectedArray& array = expected[prefix + tensor.name()];
    EXPECT_EQ(tensor.dims(), array.dims) << tensor.name();
    EXPECT_TRUE(array.matches(tensor.floats(), tolerance)) << tensor.name();
    --missing;
  }
  EXPECT_EQ(missing, 0);
}

using ModelParity = ::testing::TestWithParam<std::tuple<Case, Backend>>;

INSTANTIATE_TEST_SUITE_P(, ModelParity,
                         ::testing::Combine(::testing::ValuesIn(cases()),
                                            ::testing::Values(Backend::fused, Backend::unfused)),
                         [](const auto& test) {
                           return std::get<Case>(test.param).name +
                                  (std::get<Backend>(test.param) == Backend::fused ? "_fused" : "_unfused");
                         });

TEST_P(ModelParity, TenTrainingStepsFollowPyTorchs) {
  const auto& [c, backend] = GetParam();
  const Graph g({.backend = backend, .checked = true});
  const ModelProblem problem(g, c.settings);
  std::ranges::for_each(g.parameters(), write_starting_values);
  Routine step = problem.training_step(optimizer_for(c));
  Routine evaluation = g.compile(problem.logits);

  std::vector<float> losses;
  for (int i = 0; i < steps; ++i) {
    problem.run(step, c.batch, c.length, i);
    losses.push_back(step.floats(problem.loss)[0]);
  }
  problem.run(evaluation, c.batch, c.length, steps);

  const Fixture expected("models.bin");
  EXPECT_TRUE(expected[c.name + "/losses"].matches(losses, tolerance));
  EXPECT_TRUE(expected[c.name + "/logits"].matches(evaluation.floats(problem.logits), tolerance));
  expect_stored_values(g, expected, c.name + "/stored/");
}

TEST_P(ModelParity, EachSamplesGradientIsTorchFuncs) {
  const auto& [c, backend] = GetParam();
  const Graph g({.backend = backend, .checked = true});
  const ModelProblem problem(g, c.settings);
  std::ranges::for_each(g.parameters(), write_starting_values);
  Tensor losses = cross_entropy(problem.logits, problem.y, {.reduction = Reduction::none});
  if (losses.rank() == 2) losses = sum(losses, {.axes = {1}});
  std::vector<Tensor> trained = g.parameters();
  std::erase_if(trained, [](const Tensor& parameter) { return parameter.is_frozen(); });
  const std::vector<Tensor> gradients = grad_per_sample(losses, trained);
  Routine routine = g.compile({.keep = gradients});
  problem.run(routine, c.batch, c.length, 0);

  const Fixture expected("sample_gradients.bin");
  for (size_t i = 0; i < trained.size(); ++i) {
    const ExpectedArray& array = expected[c.name + "/" + trained[i].name()];
    EXPECT_EQ(routine.dims(gradients[i]), array.dims) << trained[i].name();
    EXPECT_TRUE(array.matches(routine.floats(gradients[i]), tolerance)) << trained[i].name();
  }
}

}  // namespace
}  // namespace graft::test
