// A registered family stays for the rest of the process, so each test here has names of its own.

#include <atomic>
#include <cmath>
#include <string>
#include <thread>
#include <vector>

#include "framework/io/checkpoint.h"
#include "framework/io/save.h"
#include "models/export/export_model.h"
#include "models/families/family.h"
#include "models/families/generator.h"
#include "models/families/listing.h"
#include "models/families/model_file.h"
#include "models/layers/embedding.h"
#include "models/train/job.h"
#include "ops/ops.h"
#include "tests/support/array_files.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

// It leaves its input sizes to be inferred, and stores its last weight the other way round.
class TwoLayers : public Model {
 public:
  TwoLayers(const Scope& scope, const ModelSettings& s)
      : Model(scope.graph(), s),
        first_(scope / "first", s.own.at("units").integer()),
        last_(scope / "last", s.outputs, {.inputs = s.own.at("units").integer(), .transposed = true}) {}

 protected:
  Linear first_;
  Linear last_;

 private:
  Tensor forward(const Tensor& x, Mode /*mode*/) const override {
    return last_(relu(first_(x)) * settings().own.at("gain").number());
  }
};

class FoldableLayers final : public TwoLayers {
 public:
  using TwoLayers::TwoLayers;
  const Linear* input_layer() const override { return &first_; }
  const Linear* output_layer() const override { return &last_; }
};

// Predicts each token from the one before it alone.
class Bigram final : public LanguageModel {
 public:
  Bigram(const Scope& scope, const ModelSettings& s)
      : LanguageModel(scope.graph(), s),
        tokens_(scope / "tokens", s.outputs, s.width),
        head_(scope / "head", s.outputs, {.inputs = s.width}) {}

  Tensor next_logits(const Tensor& piece, SequenceMemory& /*memory*/) const override {
    return head_(pick(tokens_(piece), 1, -1));
  }

 private:
  Tensor forward(const Tensor& tokens, Mode /*mode*/) const override { return head_(tokens_(tokens)); }

  Embedding tokens_;
  Linear head_;
};

Family two_layers(const std::string& name) {
  return {.name = name,
          .defaults = {.own = {{"units", 4}, {"gain", 0.5}, {"is_new", false}, {"note", "none"}}},
          .build = construct<TwoLayers>};
}

Family bigram(const std::string& name) {
  return {.name = name,
          .takes = SampleKind::tokens,
          .defaults = {.width = 8, .context = 4},
          .build = construct<Bigram>};
}

const Family* const registered_before_main = register_family(two_layers("early"));

JobOptions short_job(const std::string& kind, const OwnSettings& own = {}) {
  return {.data = {.source = "spirals"},
          .model = {.kind = kind, .own = own},
          .recipe = {.steps = 4},
          .graph = {.threads = 1}};
}

std::vector<float> outputs_for(const Model& model, const std::vector<float>& row) {
  const Tensor outputs =
      model(model.graph().constant({.batch = {1}, .output = {row.size()}}, row), Mode::eval);
  Routine routine = model.graph().compile(outputs);
  routine.run();
  return routine.read(outputs);
}

TEST(OwnFamily, CanBeRegisteredBeforeMain) {
  EXPECT_EQ(find_family("early"), registered_before_main);
  EXPECT_EQ(model_kinds().front(), "mlp");
  EXPECT_EQ(default_family(SampleKind::numbers).name, "mlp");
  EXPECT_THAT(in_words(families_reading(SampleKind::images)),
              ::testing::StartsWith("cnn, resnet20, resnet, vit, mlp"));
  EXPECT_THAT(families_reading(SampleKind::images), ::testing::Contains("early"));
}

TEST(OwnFamily, OfThreadsThatRaceForANameOneGetsIt) {
  constexpr int names = 20;
  std::atomic<int> accepted = 0;
  const auto register_all = [&] {
    for (int i = 0; i < names; ++i) {
      const std::string name = text("raced-", i);
      if (refusal_of([&] { register_family(two_layers(name)); }).empty()) ++accepted;
      EXPECT_EQ(family_named(name).name, name);
    }
  };
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread(register_all);
  threads.clear();
  EXPECT_EQ(accepted, names);
  EXPECT_EQ(find_family("early"), registered_before_main) << "references stay valid";
}

TEST(OwnFamily, ATakenOrMalformedNameIsRefused) {
  EXPECT_REFUSED(register_family(two_layers("gpt")), "there is already a family 'gpt'");
  EXPECT_REFUSED(register_family(two_layers("early")), "there is already a family 'early'");
  for (const std::string& name :
       std::vector<std::string>{"", "Big", "2d", "a b", "a/b", std::string(65, 'a')}) {
    EXPECT_REFUSED(register_family(two_layers(name)), "cannot name a family");
  }
  Family family = two_layers("odd-setting");
  family.defaults.own["a.b"] = 1;
  EXPECT_REFUSED(register_family(family), "'a.b' cannot name a setting of odd-setting");
  EXPECT_EQ(find_family("odd-setting"), nullptr);
}

TEST(OwnFamily, WhatItLacksIsNamed) {
  EXPECT_REFUSED(register_family({.name = "unbuilt"}), "unbuilt: a family needs `build`");

  Family family = two_layers("no-language");
  family.context_is_limit = true;
  EXPECT_REFUSED(register_family(family), "context_is_limit is for a family that takes tokens");
  family.takes = SampleKind::tokens;
  EXPECT_REFUSED(register_family(family), "needs a default context");
  family.defaults.context = 4;
  register_family(family);
  EXPECT_REFUSED(make_model(Graph().scope(), {.kind = "no-language", .outputs = 3}),
                 "derive from LanguageModel");
}

TEST(OwnFamily, ItsSettingsHaveDefaultsAndTypes) {
  const auto completed = [](const OwnSettings& own) {
    return ModelSettings{.kind = "early", .input = {2}, .outputs = 2, .own = own}.completed();
  };
  const ModelSettings settings = completed({{"gain", 1.0 / 3}, {"is_new", true}});
  EXPECT_EQ(settings.own.at("units").integer(), 4);
  EXPECT_EQ(settings.own.at("note").written(), "none");
  const ModelSettings stored = ModelSettings::from_map(settings.to_map());
  EXPECT_EQ(stored, settings);
  EXPECT_EQ(stored.own.at("gain").number(), 1.0 / 3);
  EXPECT_TRUE(stored.own.at("is_new").is_on());
  EXPECT_EQ(completed({{"gain", "0.50"}}), completed({}));

  EXPECT_REFUSED(completed({{"unit", 3}}), "early: this model has no setting 'unit'");
  EXPECT_REFUSED(completed({{"units", 2.5}}), "early: units must be a whole number, not '2.5'");
  EXPECT_REFUSED(completed({{"is_new", 1}}), "is_new must be true or false");
  EXPECT_REFUSED(settings.own.at("note").number(), "was read as a number, and is 'none'");
}

TEST(OwnFamily, ResumesToTheSameBitsAndOnlyWithTheSameSettings) {
  const ScratchFolder folder;
  const JobOptions options = short_job("early", {{"gain", 2}});
  Job(options).fit({.out = folder / "whole"});
  Job(options).fit({.out = folder / "broken", .should_stop = [] { return true; }});
  const FitOptions resuming{.out = folder / "broken", .existing = ExistingRun::resume};
  EXPECT_REFUSED(Job(short_job("early")).fit(resuming), "own.gain was 2, and is now 0.5");
  Job(options).fit(resuming);

  const TrainedModel whole(folder / "whole/last.ckpt");
  const TrainedModel resumed(folder / "broken/last.ckpt");
  EXPECT_EQ(resumed.model().settings().own.at("gain").number(), 2);
  EXPECT_EQ(outputs_for(resumed.model(), {1, 2}), outputs_for(whole.model(), {1, 2}));

  JobOptions tuning = short_job("");
  tuning.init = folder / "whole/last.ckpt";
  EXPECT_EQ(Job(tuning).model().settings(), whole.model().settings());
}

TEST(OwnFamily, ACheckpointOfAnUnregisteredOneSaysWhatToDo) {
  const ScratchFolder folder;
  Job job(short_job("early"));
  job.fit({.out = folder.path()});
  Metadata metadata = Checkpoint(folder / "best.ckpt").metadata();
  metadata.model["model"] = "stranger";
  JobOptions tuning = short_job("");
  tuning.init = folder / "stranger.ckpt";
  save(job.model().graph(), tuning.init, metadata);

  EXPECT_REFUSED(TrainedModel(tuning.init), "stranger.ckpt: holds a model of the family 'stranger'");
  EXPECT_REFUSED(TrainedModel(tuning.init), "first calls register_family");
  EXPECT_REFUSED(Job(tuning), "first calls register_family");
  register_family(two_layers("stranger"));
  EXPECT_EQ(outputs_for(TrainedModel(tuning.init).model(), {1, 2}), outputs_for(job.model(), {1, 2}));
}

TEST(OwnFamily, ExportsWeightsThatTakeInTheScalingsOrSaysWhyNot) {
  const ScratchFolder folder;
  const std::string x = npy_file("<f4", "(4, 2)", raw_bytes<float>({10, 1, 20, 3, 40, 2, 70, 9}));
  const std::string y = npy_file("<f4", "(4, 2)", raw_bytes<float>({1.5, 300, 2.5, 100, 0.5, 900, 4.5, 200}));
  const DataOptions data{
      .source = folder.write("x.npy", x), .valid_fraction = 0, .labels = folder.write("y.npy", y)};
  const auto trained_as = [&](const std::string& kind) {
    JobOptions options = short_job(kind);
    options.data = data;
    Job(options).fit({.out = folder / kind});
    return TrainedModel(folder / kind + "/last.ckpt");
  };

  const TrainedModel plain = trained_as("early");
  EXPECT_REFUSED(export_weights(plain, folder / "w.safetensors"),
                 "early: the data's scaling cannot be folded");
  export_onnx(plain, folder / "model.onnx");
  EXPECT_THAT(read_file(folder / "model.onnx"), ::testing::HasSubstr("own.units"));

  Family family = two_layers("foldable");
  family.build = construct<FoldableLayers>;
  register_family(family);
  const TrainedModel trained = trained_as("foldable");
  export_weights(trained, folder / "w.safetensors");
  const ModelFile file = open_model_file(folder / "w.safetensors");
  const auto exported = make_model(Graph().scope(), ModelSettings::from_map(file.metadata.model));
  load(exported->graph(), folder / "w.safetensors");

  const Preprocessing& scalings = trained.preprocessing();
  const std::vector<float> row{40, 2};
  std::vector<float> scaled_row = row;
  for (size_t i = 0; i < row.size(); ++i)
    scaled_row[i] = static_cast<float>(scalings.feature_scalings[i].apply(row[i]));
  const std::vector<float> scaled_outputs = outputs_for(trained.model(), scaled_row);
  const std::vector<float> outputs = outputs_for(*exported, row);
  ASSERT_EQ(outputs.size(), 2U);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const double expected = scalings.output_scaling(i).undo(scaled_outputs[i]);
    EXPECT_NEAR(outputs[i], expected, 1e-4 * std::abs(expected));
  }
}

TEST(OwnFamily, ALanguageModelTrainsByItsOwnDefaultsAndGenerates) {
  Family family = bigram("bigram");
  family.training = [](const TrainingCase& job) {
    return TrainingDefaults{.batch = 2 * job.window, .epochs = 0, .least_steps = 40, .lr = 0.1};
  };
  register_family(family);
  const ScratchFolder folder;
  std::string cycle;
  for (int i = 0; i < 50; ++i) cycle += "abc";
  Job job({.data = {.source = folder.write("a.txt", cycle)},
           .model = {.kind = "bigram"},
           .graph = {.threads = 1}});
  EXPECT_EQ(job.regimen().batch, 8);
  EXPECT_EQ(job.fit().steps, 40);
  const std::vector<int32_t> prompt{0};
  EXPECT_THAT(Generator(job.model()).generate(prompt, {.tokens = 4, .temperature = 0}),
              ::testing::ElementsAre(1, 2, 0, 1));
  EXPECT_REFUSED(Job(short_job("bigram")), "which bigram cannot read; choose mlp");
}

TEST(OwnFamily, WithAdaptersAllElseOfTheModelIsFrozen) {
  register_family(bigram("adapted"));
  const Graph g;
  const Tensor outside = g.param("outside", {.output = {2}});
  make_model(g.scope() / "model", {.kind = "adapted", .outputs = 3, .lora_rank = 1})->merge_adapters();
  EXPECT_FALSE(outside.is_frozen());
  EXPECT_TRUE(g.find("model.tokens.weight").is_frozen());
  EXPECT_FALSE(g.find("model.head.lora_b").is_frozen());
}

}  // namespace
}  // namespace graft::test
