// ./run interop checks these families and their folders against transformers and sentence-transformers.

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "framework/io/json.h"
#include "graft.h"
#include "models/export/gguf.h"
#include "models/families/folders/labels.h"
#include "tests/support/files.h"
#include "tests/support/small_folders.h"
#include "tests/support/tiny_encoders.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;
using ::testing::Not;

struct PaddedTexts {
  std::vector<int32_t> ids;
  std::vector<int32_t> mask;
  std::vector<int32_t> types;
  int64_t count = 1;
};

const PaddedTexts short_text{.ids = {1, 4, 2}, .mask = {1, 1, 1}, .types = {0, 0, 1}};
// The short text, padded with anything, and a longer one.
const PaddedTexts two_texts{.ids = {1, 4, 2, 7, 9, 1, 3, 5, 6, 2},
                            .mask = {1, 1, 1, 0, 0, 1, 1, 1, 1, 1},
                            .types = {0, 0, 1, 1, 0, 0, 0, 0, 1, 1},
                            .count = 2};

Tensor encoded(const Model& model, const PaddedTexts& texts) {
  const Shape shape{.batch = {texts.count, std::ssize(texts.ids) / texts.count}};
  const Graph& g = model.graph();
  const TextInputs inputs{.ids = g.constant(shape, texts.ids),
                          .mask = g.constant(shape, texts.mask),
                          .types = g.constant(shape, texts.types)};
  return as_text_encoder(model)(inputs, Mode::eval);
}

std::vector<float> rows_for(const Model& model, const PaddedTexts& texts = two_texts) {
  const Tensor result = encoded(model, texts);
  Routine routine = model.graph().compile(result);
  routine.run();
  return routine.read(result);
}

const OwnSettings every_step{{"pooling", "lasttoken+weightedmean+mean_sqrt_len_tokens+mean+max+cls"},
                             {"dense", "7:tanh+6:identity:no_bias"},
                             {"normalize", true},
                             {"truncate_to", 5}};

std::vector<ModelSettings> tiny_encoders() {
  return {tiny_encoder("bert", 3), tiny_encoder("distilbert", 1), tiny_encoder("roberta", 2),
          tiny_encoder("bert", 0, every_step), tiny_encoder("xlm-roberta", 0, {{"pooling", "cls"}})};
}

TEST(TextEncoders, ATextsResultDependsNeitherOnItsBatchNorOnPadding) {
  for (const ModelSettings& settings : tiny_encoders()) {
    const auto model = random_model(settings);
    const std::vector<float> alone = rows_for(*model, short_text);
    const std::vector<float> both = rows_for(*model);
    EXPECT_THAT(std::span(both).first(alone.size()), all_near(alone, 1e-5F)) << settings.kind;
    EXPECT_THAT(std::span(both).last(alone.size()), Not(all_near(alone, 1e-5F))) << settings.kind;
  }
}

TEST(TextEncoders, CompiledCodeEqualsTheInterpreter) {
  for (const ModelSettings& settings : {tiny_encoder("bert", 3), tiny_encoder("roberta", 0, every_step)}) {
    const auto interpreted = random_model(settings, Graph({.backend = Backend::interpreter}));
    EXPECT_THAT(rows_for(*random_model(settings)), all_near(rows_for(*interpreted), 1e-5F));
  }
}

TEST(TextEncoders, GradientsEqualFiniteDifferences) {
  ModelSettings settings = tiny_encoder("bert", 3);
  settings.layers = 1;
  const auto model = random_model(settings);
  const GradientCheck check = check_gradients(encoded(*model, two_texts), {}, {.max_elements = 1});
  EXPECT_TRUE(check) << check.message;
}

TEST(TextEncoders, TheFirstTokenAloneHasTheStateThatItHasAmongAll) {
  const auto alone = random_model(tiny_encoder("bert", 0, {{"pooling", "cls"}}));
  const auto among_all = random_model(tiny_encoder("bert", 0, {{"pooling", "cls+mean"}, {"truncate_to", 8}}));
  EXPECT_THAT(rows_for(*alone), all_near(rows_for(*among_all), 1e-5F));
}

TEST(TextEncoders, LoraTrainsTheHeadWhole) {
  ModelSettings settings = tiny_encoder("bert", 3);
  settings.lora_rank = 2;
  const auto model = random_model(settings);
  std::vector<std::string> trained_whole;
  for (const Tensor& parameter : model->graph().parameters()) {
    if (!parameter.is_frozen() && !is_adapter(parameter)) trained_whole.push_back(parameter.name());
  }
  EXPECT_THAT(trained_whole, ElementsAre("bert.pooler.dense.weight", "bert.pooler.dense.bias",
                                         "classifier.weight", "classifier.bias"));
}

TEST(TextEncoders, RefuseSettingsThatMakeNoModel) {
  EXPECT_REFUSED(tiny_encoder("bert", 0, {{"pooling", "mean+"}}).completed(), "pooling must be");
  EXPECT_REFUSED(tiny_encoder("bert", 0, {{"dense", "8"}}).completed(), "like 512:tanh");
  EXPECT_REFUSED(tiny_encoder("bert", 2, {{"vocabulary", 0}}).completed(), "vocabulary must be from 1");
  EXPECT_REFUSED(tiny_encoder("distilbert", 2, {{"token_types", 2}}).completed(), "no setting 'token_types'");
  EXPECT_REFUSED(as_text_encoder(*random_model(small_llama())), "is no TextEncoder");
}

class EncoderFolder : public testing::Test {
 protected:
  /// Gives the model, whose folder is then at `path`.
  std::unique_ptr<Model> write(const ModelSettings& settings) const {
    std::filesystem::remove_all(path);
    std::unique_ptr<Model> model = random_model(settings);
    write_encoder_export(path, *model);
    return model;
  }

  void set_key(const std::string& file, const std::string& key, const std::string& json) const {
    JsonMembers keys = read_json_members(read_file(path + '/' + file), file);
    keys[key] = json;
    scratch.write("model/" + file, json_file_text(keys));
  }

  /// Rewrites the weights under other names. An empty name leaves a tensor out.
  void rename_tensors(const std::function<std::string(const std::string&)>& new_name) const {
    std::filesystem::rename(path + "/model.safetensors", scratch / "old.safetensors");
    Safetensors old(scratch / "old.safetensors");
    std::vector<TensorToSave> tensors;
    for (TensorInfo info : old.tensors()) {
      const std::string_view bytes = old.array(info.name).bytes();
      info.name = new_name(info.name);
      if (!info.name.empty()) tensors.push_back({.info = info, .bytes = std::as_bytes(std::span(bytes))});
    }
    write_safetensors(path + "/model.safetensors", tensors);
  }

  ScratchFolder scratch;
  std::string path = scratch / "model";
};

TEST_F(EncoderFolder, AnExportOpensAsTheSameModel) {
  for (const ModelSettings& settings : tiny_encoders()) {
    const auto model = write(settings);
    const TrainedModel opened(path);
    EXPECT_EQ(opened.model().settings(), model->settings());
    EXPECT_EQ(saved_values(opened.model().graph()), saved_values(model->graph()));
  }
}

TEST_F(EncoderFolder, AMaskedModelMayHaveOldNamesAndLackThePooler) {
  const auto model = write(tiny_encoder("bert", 0));
  rename_tensors([](const std::string& name) {
    if (name.starts_with("pooler.")) return "cls.predictions.transform." + name;
    if (name.ends_with("LayerNorm.bias")) return "bert." + name.substr(0, name.rfind('.')) + ".beta";
    return "bert." + name;
  });
  EXPECT_EQ(rows_for(TrainedModel(path).model()), rows_for(*model));
}

TEST_F(EncoderFolder, AnyOtherMissingTensorIsAnError) {
  write(tiny_encoder("bert", 3));
  rename_tensors([](const std::string& name) { return name == "classifier.bias" ? "" : name; });
  EXPECT_REFUSED(TrainedModel(path), "classifier.bias");

  rename_tensors([](const std::string& name) { return name.ends_with("1.output.dense.bias") ? "" : name; });
  const auto other = random_model(tiny_encoder("bert", 5));
  EXPECT_REFUSED(load_weights(*other, *open_model_file(path).tensors, {.new_head = true}),
                 "layer.1.output.dense.bias");
}

TEST_F(EncoderFolder, ANewHeadKeepsThePoolerButNeverTheOutputLayer) {
  const auto old_values = saved_values(write(tiny_encoder("bert", 3))->graph());
  const auto model = make_model(Graph().scope(), tiny_encoder("bert", 3));
  load_weights(*model, *open_model_file(path).tensors, {.new_head = true});
  std::vector<std::string> afresh;
  for (const auto& [name, values] : saved_values(model->graph())) {
    if (values != old_values.at(name)) afresh.push_back(name);
  }
  EXPECT_THAT(afresh, ElementsAre("classifier.bias", "classifier.weight"));
}

TEST_F(EncoderFolder, RefusesByNameWhatWouldChangeTheResult) {
  struct Change {
    std::string file;
    std::string key;
    std::string json;
  };
  const std::vector<Change> changes{
      {"config.json", "position_embedding_type", R"("relative_key")"},
      {"config.json", "is_decoder", "true"},
      {"config.json", "auto_map", R"({"AutoModel": "own.Model"})"},
      {"sentence_bert_config.json", "transformer_task", R"("fill-mask")"},
      {"1_Pooling/config.json", "word_embedding_dimension", "9"},
      {"2_Dense/config.json", "use_residual", "true"},
      {"3_Dense/config.json", "in_features", "8"},
      {"4_Normalize/config.json", "module_input_name", R"("token_embeddings")"}};
  write(tiny_encoder("bert", 0, every_step));
  for (const Change& change : changes) {
    const std::string before = read_file(path + '/' + change.file);
    set_key(change.file, change.key, change.json);
    EXPECT_REFUSED(open_model_file(path), change.key);
    scratch.write("model/" + change.file, before);
  }

  std::filesystem::remove(path + "/2_Dense/model.safetensors");
  EXPECT_REFUSED(open_model_file(path), "has no 2_Dense/model.safetensors");
  scratch.write("model/modules.json",
                R"([{"path": "", "type": "sentence_transformers.models.StaticEmbedding"}])");
  EXPECT_REFUSED(open_model_file(path), "StaticEmbedding");
  std::filesystem::remove(path + "/modules.json");
  EXPECT_REFUSED(open_model_file(path), "has 1_Pooling, but not the modules.json");
}

TEST_F(EncoderFolder, AnOldConfigOpensOrSaysWhatItLacks) {
  write(tiny_encoder("bert", 0));
  set_key("config.json", "xla_device", "true");
  EXPECT_NO_THROW(open_model_file(path));
  set_key("config.json", "model_type", "null");
  EXPECT_REFUSED(open_model_file(path), "has no model_type");
}

TEST_F(EncoderFolder, GgufIsRefused) {
  write(tiny_encoder("bert", 0));
  EXPECT_REFUSED(export_gguf(TrainedModel(path), scratch / "a.gguf", {}), "and this model is bert");
  EXPECT_FALSE(std::filesystem::exists(scratch / "a.gguf"));
}

TEST(FolderLabels, AreReadInTheOrderOfTheirNumbers) {
  const auto names_of = [](std::string_view json) {
    ModelConfig config(json, "config.json");
    return label_names(config);
  };
  EXPECT_THAT(names_of(R"({"id2label": {"1": "a", "0": 5}, "label_names": ["old"]})"), ElementsAre("5", "a"));
  EXPECT_THAT(names_of(R"({"label_names": ["b", "a"]})"), ElementsAre("b", "a"));
  EXPECT_THAT(names_of(R"({"label_names": {"1": "a", "0": "b"}})"), ElementsAre("b", "a"));
  EXPECT_THAT(names_of(R"({"label_names": null})"), ElementsAre());
  EXPECT_REFUSED(names_of(R"({"id2label": {"1": "a"}})"), "id2label has no label for 0");
}

TEST_F(EncoderFolder, LabelsThatDoNotExcludeEachOtherHaveAProbabilityEach) {
  write(tiny_encoder("bert", 3));
  const std::vector<float> logits{0, 0, 0};
  EXPECT_THAT(prediction_of(TrainedModel(path).preprocessing(), logits).probability,
              testing::DoubleNear(1.0 / 3, 1e-9));
  set_key("config.json", "problem_type", R"("multi_label_classification")");
  EXPECT_THAT(prediction_of(TrainedModel(path).preprocessing(), logits).scores, ElementsAre(0.5, 0.5, 0.5));
}

TEST_F(EncoderFolder, AWordListServesAsTheTokenizer) {
  write(tiny_encoder("distilbert", 2));
  scratch.write("model/vocab.txt", "[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\r\ncafe\r\n##s\r\n");
  EXPECT_THAT(files_needed(list_folder(path)), Not(testing::Contains("vocab.txt")));

  std::filesystem::remove(path + "/tokenizer.json");
  const auto ids = [&] { return tokenizer_of(read_folder_texts(path), path).encode("Cafés"); };
  EXPECT_THAT(ids(), ElementsAre(2, 4, 5, 3));
  set_key("tokenizer_config.json", "do_lower_case", "false");
  EXPECT_THAT(ids(), ElementsAre(2, 1, 3));
}

TEST_F(EncoderFolder, AdaptersTakeTheirHeadAndItsLabelsAlong) {
  write(tiny_encoder("roberta", 0));
  ModelSettings settings = tiny_encoder("roberta", 2);
  settings.lora_rank = 2;
  const auto tuned = random_model(settings);
  load_weights(*tuned, *open_model_file(path).tensors, {.new_head = true, .new_adapters = true});
  save_adapter(*tuned, scratch / "adapter", {.names = {"no", "yes"}});

  const TrainedModel opened(path, {}, scratch / "adapter");
  EXPECT_EQ(rows_for(opened.model()), rows_for(*tuned));
  EXPECT_THAT(opened.preprocessing().class_names, ElementsAre("no", "yes"));
}

}  // namespace
}  // namespace graft::test
