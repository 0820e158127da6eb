#include <cmath>

#include "tests/models/small_inputs.h"
#include "tests/support/file_size_limit.h"
#include "tests/support/files.h"
#include "tests/support/model_problem.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Not;

ModelSettings adapted_gpt(const std::vector<std::string>& globs) {
  return {
      .kind = "gpt", .outputs = 5, .layers = 2, .width = 8, .context = 4, .lora_rank = 2, .lora_on = globs};
}

std::vector<std::string> adapted_layers(const ModelSettings& settings) {
  const auto model = make_model(Graph().scope(), settings);
  std::vector<std::string> names;
  for (const Linear& layer : model->linear_layers()) {
    if (layer.adapter() != nullptr) names.push_back(layer.name());
  }
  return names;
}

std::vector<float> logits_on_a_batch(const ModelProblem& problem) {
  Routine routine = problem.model->graph().compile(problem.logits);
  problem.run(routine, 2, 4);
  return routine.read(problem.logits);
}

TEST(Lora, GoesOnEveryLinearLayerButTheHead) {
  EXPECT_THAT(adapted_layers({.kind = "mlp", .input = {2}, .outputs = 2, .lora_rank = 1}),
              ElementsAre("layers.0", "layers.1"));
  EXPECT_THAT(adapted_layers({.kind = "cnn", .input = {1, 4, 4}, .outputs = 2, .lora_rank = 1}),
              ElementsAre("fc1"));
  EXPECT_EQ(adapted_layers(adapted_gpt({})).size(), 8);
  EXPECT_THAT(adapted_layers({.kind = "gru", .outputs = 2, .lora_rank = 1}), ElementsAre("head"))
      << "its only one";
}

TEST(Lora, GlobsChooseTheLayers) {
  for (const char* glob : {"c_fc", "*.c_fc", "*c_f*", "mlp.c_fc", "*.c_fc.weight"}) {
    EXPECT_THAT(adapted_layers(adapted_gpt({glob})),
                ElementsAre("transformer.h.0.mlp.c_fc", "transformer.h.1.mlp.c_fc"));
  }
  EXPECT_THAT(adapted_layers(adapted_gpt({"h.1.mlp.c_fc", "*.0.*attn"})),
              ElementsAre("transformer.h.0.attn.c_attn", "transformer.h.1.mlp.c_fc"));
  EXPECT_REFUSED(adapted_layers(adapted_gpt({"c_fc", "fc"})), "no linear layer matches 'fc'");
  EXPECT_REFUSED(adapted_layers(adapted_gpt({"wte"})),
                 "from transformer.h.0.attn.c_attn, transformer.h.0.attn.c_proj");
  EXPECT_REFUSED(adapted_layers(adapted_gpt({"a,b"})), "hold a comma");
}

TEST(Lora, ScalesByAlphaOverRank) {
  const Graph g;
  const Linear layer(g.scope() / "fc", 1, {.inputs = 1, .bias = false, .lora_rank = 2, .lora_alpha = 6});
  layer.weight().write({1});
  layer.adapter()->a.write({2, 3});
  layer.adapter()->b.write({5, 7});
  const Tensor y = layer(g.constant({.output = {1}}, std::vector<float>{1}));
  EXPECT_THAT(evaluate(y), ElementsAre(1 + 3 * 31));
  g.compile(layer.merge_adapter()).run();
  EXPECT_THAT(layer.weight().read(), ElementsAre(1 + 3 * 31));
  EXPECT_REFUSED(layer.add_adapter(3), "has an adapter already");
}

TEST(Lora, TrainsAndMergesInAnyFamily) {
  for (ModelSettings settings : std::vector<ModelSettings>{{.kind = "mlp", .input = {3}, .hidden = {6, 5}},
                                                           {.kind = "cnn", .input = {1, 4, 4}, .width = 2},
                                                           {.kind = "lstm", .hidden = {4}, .width = 4}}) {
    settings.outputs = 4;
    const ModelProblem plain(Graph(), settings);
    settings.lora_rank = 2;
    settings.lora_alpha = 5;
    const ModelProblem adapted(Graph(), settings);
    Routine step = adapted.training_step(AdamW::Options{.lr = 0.05});
    for (int i = 0; i < 3; ++i) adapted.run(step, 2, 4, i);
    const std::vector<float> trained = logits_on_a_batch(adapted);
    EXPECT_THAT(trained, Not(all_near(logits_on_a_batch(plain), 1e-3))) << settings.kind;

    adapted.model->merge_adapters();
    for (const Tensor& parameter : plain.model->graph().parameters()) {
      parameter.write(adapted.model->graph().find(parameter.name()).floats());
    }
    EXPECT_THAT(logits_on_a_batch(plain), all_near(trained)) << settings.kind;
  }
}

TEST(Lora, AStepComputesNoGradientOfAFrozenWeight) {
  const ModelProblem problem(Graph(), adapted_gpt({"h.1.mlp.c_fc"}));
  const std::string code = problem.training_step(AdamW::Options{}).code("gather", {{"n", 2}, {"length", 4}});
  EXPECT_THAT(code, ::testing::HasSubstr("c_fc.lora_a.grad"));
  EXPECT_THAT(code, Not(::testing::HasSubstr("weight.grad")));
  EXPECT_THAT(code, Not(::testing::HasSubstr("h.0.grad"))) << "nothing before the first adapter needs one";
}

class PeftFolders : public ::testing::Test {
 protected:
  PeftFolders() {
    folder.write("text.txt", join(std::vector<std::string>(40, "abcde"), " "));
    JobOptions options = job_on_text();
    options.model = {.layers = 2, .width = 8, .context = 4};
    Job(options).fit({.out = folder / "base"});
    options.init = base;
    options.model = {.lora_rank = 2, .lora_alpha = 6, .lora_on = {"c_attn", "h.1.mlp.c_proj"}};
    Job(options).fit({.out = folder / "tuned"});
    export_adapter(TrainedModel(tuned), adapter);
  }

  JobOptions job_on_text() const {
    return {.data = {.source = folder / "text.txt"}, .recipe = {.steps = 3, .lr = 0.05}};
  }

  void write_config(const std::string& more_keys) const {
    folder.write("adapter/adapter_config.json", text(R"({"peft_type": "LORA", "r": 2, )", more_keys, '}'));
  }

  std::vector<float> logits_with_adapter() const {
    return logits_of(TrainedModel(base, {}, adapter).model());
  }

  ScratchFolder folder;
  std::string base = folder / "base/last.ckpt";
  std::string tuned = folder / "tuned/last.ckpt";
  std::string adapter = folder / "adapter";
};

TEST_F(PeftFolders, GoOutAndComeBackIn) {
  const std::vector<float> wanted = logits_of(TrainedModel(tuned).model());
  EXPECT_NE(logits_of(TrainedModel(base).model()), wanted);
  EXPECT_EQ(logits_with_adapter(), wanted);
  EXPECT_THAT(read_file(adapter + "/adapter_config.json"),
              ::testing::HasSubstr(R"(["c_attn","transformer.h.1.mlp.c_proj"])"));

  JobOptions options = job_on_text();
  options.init = base;
  options.adapter = adapter;
  const Job job(options);
  EXPECT_EQ(logits_of(job.model()), wanted);
  EXPECT_THAT(job.model().settings().lora_on,
              ElementsAre("transformer.h.*.attn.c_attn", "transformer.h.1.mlp.c_proj"));
  options.model.lora_alpha = 2;
  EXPECT_REFUSED(Job(options), "trained with `lora_alpha = 6`, not 2");

  write_config(
      text(R"("use_rslora": true, "use_dora": false, "new": null, "lora_alpha": )", 6 / std::sqrt(2.0)));
  EXPECT_THAT(logits_with_adapter(), all_near(wanted));
}

TEST_F(PeftFolders, AreNotWrittenOnceAnotherExportHasMergedThem) {
  const TrainedModel trained(tuned);
  export_folder(trained, folder / "merged");
  EXPECT_REFUSED(export_adapter(trained, adapter), "write them first");
  EXPECT_EQ(logits_with_adapter(), logits_of(TrainedModel(tuned).model()));
}

TEST_F(PeftFolders, ReplaceAnOlderOneWholeOrNotAtAll) {
  const std::vector<float> older = logits_with_adapter();
  JobOptions options = job_on_text();
  options.init = base;
  options.model = {.lora_rank = 2, .lora_alpha = 1};
  Job(options).fit({.out = folder / "newer"});
  const TrainedModel newer(folder / "newer/last.ckpt");
  {
    const FileSizeLimit full_disk(1000);
    EXPECT_REFUSED(export_adapter(newer, adapter), "cannot write");
  }
  EXPECT_EQ(logits_with_adapter(), older);
  export_adapter(newer, adapter);
  EXPECT_EQ(logits_with_adapter(), logits_of(newer.model()));
}

TEST_F(PeftFolders, MoreThanPlainLoraIsRefusedByName) {
  for (const std::string key :
       {R"("use_dora": true)", R"("bias": "all")", R"("modules_to_save": ["score"])",
        R"("alpha_pattern": {"a": 1})", R"("init_lora_weights": "pissa")", R"("unheard_of": 1)",
        R"("lora_alpha": -1)", R"("r": 0)", R"("peft_type": "IA3")"}) {
    write_config(key);
    EXPECT_REFUSED(logits_with_adapter(),
                   text("adapter_config.json: '", key.substr(1, key.find(':') - 2), "' is"));
  }
  write_config(R"("r": 3)");
  EXPECT_REFUSED(logits_with_adapter(), "does not fit the rank 3");
}

TEST_F(PeftFolders, OneForAnotherModelIsRefused) {
  const std::vector<float> zeros(16);
  const auto write_tensors = [&](const std::vector<std::string>& names) {
    std::vector<TensorToSave> tensors;
    for (const std::string& name : names) {
      const auto dims = name.ends_with("A.weight") ? std::vector<int64_t>{2, 8} : std::vector<int64_t>{8, 2};
      tensors.push_back({.info = {.name = "base_model.model." + name, .dims = dims},
                         .bytes = std::as_bytes(std::span(zeros))});
    }
    write_safetensors(adapter + "/adapter_model.safetensors", tensors);
  };
  write_tensors({"h.0.attn.c_proj.lora_A.weight", "h.0.attn.c_proj.lora_B.weight"});
  EXPECT_THAT(logits_with_adapter(), all_near(logits_of(TrainedModel(base).model())))
      << "of a model without a head";
  write_tensors({"q.lora_A.weight", "q.lora_B.weight"});
  EXPECT_REFUSED(logits_with_adapter(), "is for the layer 'q'");
  write_tensors({"h.0.mlp.c_fc.lora_A.weight", "h.0.mlp.c_fc.lora_B.weight"});
  EXPECT_REFUSED(logits_with_adapter(), "has 8 inputs and 8 outputs");
  write_tensors({"h.0.mlp.c_fc.lora_A.weight"});
  EXPECT_REFUSED(logits_with_adapter(), "has no tensor");
  write_tensors({"score.weight"});
  EXPECT_REFUSED(logits_with_adapter(), "score.weight' is neither");

  EXPECT_REFUSED(TrainedModel{adapter}, "holds only adapters; name the model");
  EXPECT_REFUSED(TrainedModel(tuned, {}, adapter), "has adapters already");
  EXPECT_REFUSED(TrainedModel(base, {}, folder / "base"), "is not a PEFT folder");
  EXPECT_REFUSED(export_adapter(TrainedModel(base), adapter), "has no adapters");
}

TEST_F(PeftFolders, ANewHeadIsTrainedWholeAndSoDoesNotFit) {
  Job({.data = {.source = "spirals"}, .model = {.hidden = {4}}, .recipe = {.steps = 1}})
      .fit({.out = folder / "spirals"});
  folder.write("table.csv", "a,b,y\n1,2,0.5\n2,1,1.5\n3,5,2.25\n4,3,3.5\n");
  Job job({.data = {.source = folder / "table.csv", .valid_fraction = 0, .target = "y"},
           .model = {.lora_rank = 1},
           .recipe = {.steps = 1},
           .init = folder / "spirals/last.ckpt",
           .partial_init = true});
  EXPECT_FALSE(job.model().output_layer()->weight().is_frozen());
  job.fit({.out = folder / "table"});
  EXPECT_REFUSED(export_adapter(TrainedModel(folder / "table/last.ckpt"), adapter), "export the whole model");
}

}  // namespace
}  // namespace graft::test
