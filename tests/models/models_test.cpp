#include <algorithm>
#include <numeric>

#include "models/families/family.h"
#include "tests/support/model_problem.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// The sizes of the benchmarks, with the number of parameters that PyTorch counts for them.
struct FullSize {
  ModelSettings settings;
  int64_t batch;
  size_t parameters;
};

std::vector<FullSize> full_sizes() {
  return {{{.kind = "mlp", .input = {784}, .outputs = 10}, 128, 235146},
          {{.kind = "cnn", .input = {1, 28, 28}, .outputs = 10}, 64, 421642},
          {{.kind = "resnet20", .input = {3, 32, 32}, .outputs = 10}, 64, 272474},
          {{.kind = "lstm", .outputs = 65}, 32, 350593},
          {{.kind = "gru", .outputs = 65}, 32, 268161},
          {{.kind = "gpt", .outputs = 65}, 12, 809856}};
}

Plan plan_of(const FullSize& model, const OptimizerSpec& optimizer) {
  SizeValues sizes{{"n", model.batch}};
  if (model.settings.is_language_model()) sizes["length"] = 64;
  return ModelProblem(Graph({.checked = true}), model.settings).training_step(optimizer).plan(sizes);
}

TEST(Models, HaveAllTheirParametersBeforeAnyUse) {
  for (const FullSize& model : full_sizes()) {
    const Graph g;
    make_model(g.scope(), model.settings);
    size_t count = 0;
    for (const Tensor& parameter : g.parameters()) count += parameter.floats().size();
    EXPECT_EQ(count, model.parameters) << model.settings.kind;
  }
}

TEST(Models, RunOnLibraryCallsAndNeverOnOneDnnsReferenceCode) {
  for (const FullSize& model : full_sizes()) {
    std::vector<std::string> implementations;
    for (const StageInfo& stage : plan_of(model, AdamW::Options{}).stages()) {
      if (stage.kind != "fused") implementations.push_back(stage.implementation);
    }
    EXPECT_THAT(implementations, Not(::testing::IsEmpty())) << model.settings.kind;
    EXPECT_THAT(implementations, ::testing::Each(Not(HasSubstr("ref")))) << model.settings.kind;
  }
}

TEST(Models, TheMlpStepHasAtMostTwentyKernels) {
  const Plan plan = plan_of(full_sizes()[0], AdamW::Options{});
  EXPECT_LE(plan.kernels.size(), 20) << to_string(plan);
}

TEST(Models, TheUpdatesOfAllMatricesShareAKernel) {
  const Plan plan =
      plan_of(full_sizes().back(), AdamW::Options{.clip = 1, .groups = {no_decay_on_vectors()}});
  const auto updates_a_moment = [](const KernelInfo& kernel) {
    return std::ranges::any_of(kernel.stores, [](const std::string& name) {
      return name.ends_with(".weight.m") && name.find(".ln_") == std::string::npos;
    });
  };
  EXPECT_EQ(std::ranges::count_if(plan.kernels, updates_a_moment), 1) << to_string(plan);
}

TEST(Models, DropoutActsInTrainModeAlone) {
  for (const std::string& kind : model_kinds()) {
    if (family_named(kind).has_trunk())
      continue;  // Their defaults are large, and they have tests of their own.
    SCOPED_TRACE(kind);
    const Graph g({.checked = true});
    const ModelProblem problem(g, {.kind = kind, .input = {1, 4, 4}, .outputs = 5, .dropout = 0.5});
    Routine routine = g.compile(problem.loss, undo_state(problem.loss), problem.logits);
    problem.run(routine, 3, 4);
    const double loss = routine.item(problem.loss);
    const std::vector<float> logits = routine.read(problem.logits);
    problem.run(routine, 3, 4);
    EXPECT_NE(routine.item(problem.loss), loss);
    EXPECT_EQ(routine.read(problem.logits), logits);
  }
}

TEST(Gpt, StartsWithSmallerResidualProjections) {
  const Graph g;
  make_model(g.scope(), {.kind = "gpt", .outputs = 65, .layers = 2});
  for (const Tensor& weight : g.parameters()) {
    if (is_vector(weight)) continue;
    const std::span<float> values = weight.floats();
    const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    EXPECT_NEAR(std::sqrt(squares / static_cast<double>(values.size())),
                named_like("*c_proj*")(weight) ? 0.01 : 0.02, 5e-4)
        << weight.name();
  }
}

TEST(Gpt, TakesAnyLengthUpToItsContext) {
  const Graph g({.checked = true});
  const ModelProblem problem(g, {.kind = "gpt", .outputs = 5, .layers = 1, .width = 8, .context = 6});
  Routine routine = g.compile(problem.logits);
  problem.run(routine, 1, 6);
  const std::vector<float> whole = routine.read(problem.logits);
  for (const int64_t length : {1, 4}) {
    problem.run(routine, 1, length);
    EXPECT_THAT(routine.read(problem.logits), all_near({whole.begin(), whole.begin() + 5 * length}));
  }
  EXPECT_THAT(refusal([&] { problem.run(routine, 1, 7); }), HasSubstr("transformer.wpe.weight"));
}

TEST(Gpt, MergedAdaptersMakeAPlainModelThatComputesTheSame) {
  ModelSettings settings{.kind = "gpt", .outputs = 5, .layers = 2, .width = 8, .context = 4};
  const ModelProblem plain(Graph({.checked = true}), settings);
  settings.lora_rank = 2;
  const ModelProblem adapted(Graph({.checked = true}), settings);
  const auto logits_of = [](const ModelProblem& problem) {
    Routine routine = problem.model->graph().compile(problem.logits);
    problem.run(routine, 2, 4);
    return routine.read(problem.logits);
  };
  EXPECT_THAT(logits_of(adapted), all_near(logits_of(plain))) << "new adapters change nothing";

  Routine step = adapted.training_step(AdamW::Options{.lr = 0.05});
  for (int i = 0; i < 3; ++i) adapted.run(step, 2, 4, i);
  const std::vector<float> trained = logits_of(adapted);
  EXPECT_THAT(trained, Not(all_near(logits_of(plain), 1e-3)));

  adapted.model->merge_adapters();
  for (const Tensor& parameter : adapted.model->graph().parameters()) {
    EXPECT_NE(parameter.is_frozen(), is_adapter(parameter));
    if (!is_adapter(parameter)) plain.model->graph().find(parameter.name()).write(parameter.floats());
  }
  EXPECT_THAT(logits_of(adapted), all_near(trained));
  EXPECT_THAT(logits_of(plain), all_near(trained));
}

TEST(ModelSettings, SurviveTheRoundTripThroughAMap) {
  for (const FullSize& model : full_sizes()) {
    ModelSettings settings = model.settings.completed();
    settings.dropout = 1.0 / 3;
    settings.lora_rank = settings.kind == "gpt" ? 4 : 0;
    std::map<std::string, std::string> map = settings.to_map();
    map["optimizer"] = "adamw";
    EXPECT_EQ(ModelSettings::from_map(map), settings) << settings.kind;
    EXPECT_EQ(settings.completed(), settings) << settings.kind;
  }
  for (const char* malformed : {"", "12,", "12;4", "1.5", "99999999999999999999"}) {
    EXPECT_THAT(refusal([&] { ModelSettings::from_map({{"hidden", malformed}}); }),
                HasSubstr("'hidden' cannot be"));
  }
}

TEST(ModelSettings, ThatMakeNoModelAreNamed) {
  const std::vector<std::pair<ModelSettings, std::string>> cases{
      {{.kind = "vgg"},
       "no model 'vgg': choose one of mlp, cnn, resnet20, resnet, vit, lstm, gru, gpt, llama"},
      {{.kind = "mlp", .outputs = 2}, "mlp: input must give"},
      {{.kind = "mlp", .input = {2}}, "mlp: outputs must be from 1"},
      {{.kind = "mlp", .input = {2}, .outputs = 2, .hidden = {4, 0}}, "a hidden size must be from 1"},
      {{.kind = "mlp", .input = {2}, .outputs = 2, .heads = 2}, "mlp: this model has no setting 'heads'"},
      {{.kind = "mlp", .input = {2}, .outputs = 2, .dropout = 1},
       "dropout must be at least 0 and less than 1"},
      {{.kind = "cnn", .input = {784}, .outputs = 2}, "cnn: it takes images"},
      {{.kind = "cnn", .input = {1, 3, 8}, .outputs = 2}, "at least 4 by 4"},
      {{.kind = "resnet20", .input = {8, 8}, .outputs = 2}, "resnet20: it takes images"},
      {{.kind = "lstm", .outputs = 2, .hidden = {4, 4}, .layers = 3}, "hidden has 2 sizes, but layers is 3"},
      {{.kind = "gru", .outputs = 2, .lora_alpha = 2}, "`lora_alpha` needs `lora_rank`"},
      {{.kind = "gpt", .outputs = 2, .layers = -1}, "layers must be from 1 to 1024, not -1"},
      {{.kind = "gpt", .outputs = 2, .heads = 3}, "128 cannot be split into 3 heads"},
  };
  for (const auto& [settings, message] : cases) {
    EXPECT_THAT(refusal([&] { make_model(Graph().scope(), settings); }), HasSubstr(message));
  }
}

TEST(Models, RefuseInputsThatDoNotFitTheirSettings) {
  const Graph g;
  const Tensor x = g.input("x", {.batch = {2}, .output = {3}});
  const auto refusal_of = [&](const ModelSettings& settings) {
    return refusal([&] { (*make_model(g.scope() / settings.kind, settings))(x, Mode::eval); });
  };
  EXPECT_THAT(refusal_of({.kind = "mlp", .input = {4}, .outputs = 2}),
              HasSubstr("'x' must be [n, 4], and is 2|3"));
  EXPECT_THAT(refusal_of({.kind = "gru", .outputs = 2}), HasSubstr("'x' must be integer tokens"));
}

}  // namespace
}  // namespace graft::test
