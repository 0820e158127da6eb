// ./run interop checks such folders against transformers itself.

#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

#include "framework/io/atomic_file.h"
#include "framework/io/json.h"
#include "framework/io/staged_files.h"
#include "graft.h"
#include "models/families/llama.h"
#include "tests/models/small_inputs.h"
#include "tests/support/file_size_limit.h"
#include "tests/support/files.h"
#include "tests/support/small_folders.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;

class ModelFolder : public testing::Test {
 protected:
  ModelFolder() {
    for (const Tensor& parameter : model->graph().parameters()) {
      stored.push_back({{parameter.name(), parameter.type(), parameter.dims()}, parameter.bytes()});
    }
  }

  /// With these members in config.json, beside the sizes.
  ModelSettings settings_with(const std::string& members, const std::string& type = "llama") const {
    JsonMembers config = read_json_members('{' + members + '}', "the test");
    config.merge(json_members({{"model_type", type},
                               {"vocab_size", 11},
                               {"hidden_size", 16},
                               {"num_hidden_layers", 2},
                               {"num_attention_heads", 4},
                               {"num_key_value_heads", 2},
                               {"intermediate_size", 24},
                               {"tie_word_embeddings", true}}));
    folder.write("config.json", json_file_text(config));
    return ModelSettings::from_map(open_model_file(folder.path()).metadata.model);
  }

  void write_shards(const std::string& second_name = "b.safetensors") const {
    std::filesystem::remove(folder / "model.safetensors");
    write_safetensors(folder / "a.safetensors", std::span(stored).first(3));
    write_safetensors(folder / "b.safetensors", std::span(stored).subspan(3));
    JsonObject files;
    for (const TensorToSave& tensor : stored)
      files.emplace_back(tensor.info.name, files.size() < 3 ? "a.safetensors" : second_name);
    folder.write("model.safetensors.index.json", json_file_text({{"weight_map", json_text(files)}}));
  }

  std::vector<float> loaded_logits() const { return logits_of(TrainedModel(folder.path()).model()); }

  ScratchFolder folder;
  std::unique_ptr<Model> model = write_model_folder(folder.path(), small_llama());
  std::vector<TensorToSave> stored;
};

TEST_F(ModelFolder, EverySettingComesBackFromItsConfig) {
  const std::vector<OwnSettings> variants{
      {{"attention_bias", true}, {"mlp_bias", true}, {"norm_epsilon", 0.01}, {"rope_base", 50}},
      {{"variant", "mistral"}, {"rope_scaling", "linear"}, {"rope_factor", 2.5}},
      {{"variant", "mistral"}, {"sliding_window", 3}},
      {{"variant", "qwen2"}, {"sliding_window", 3}},
      {{"variant", "qwen3"}, {"head_width", 6}, {"sliding_window", 3}, {"sliding_layers", "10"}},
      {{"rope_scaling", "llama3"},
       {"rope_factor", 8},
       {"rope_original_context", 16},
       {"rope_fast_turns", 2}}};
  for (const OwnSettings& own : variants) {
    ModelSettings settings = small_llama(own);
    settings.untied_head = own.contains("variant");
    settings.dropout = 0.25;
    const auto written = write_model_folder(folder.path(), settings);
    EXPECT_EQ(TrainedModel(folder.path()).model().settings().to_map(), written->settings().to_map());
  }
}

TEST_F(ModelFolder, TheOldAndTheNewSpellingOfRopeMeanTheSame) {
  const ModelSettings old =
      settings_with(R"("rope_theta": 50, "rope_scaling": {"type": "linear", "factor": 2})");
  EXPECT_EQ(
      old, settings_with(R"("rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 50.0})"));
  EXPECT_EQ(LlamaSettings(old).rotary.base, 50);
  EXPECT_EQ(LlamaSettings(old).rotary.factor, 2);
  EXPECT_EQ(settings_with(R"("rope_scaling": null)"), settings_with(""));
}

TEST_F(ModelFolder, WindowsAreReadAsTransformersDoes) {
  const auto windows = [&](const std::string& members, const std::string& type) {
    return LlamaSettings(settings_with(members, type)).windows;
  };
  EXPECT_THAT(windows("", "mistral"), ElementsAre(4096, 4096));
  EXPECT_THAT(windows(R"("sliding_window": null)", "mistral"), ElementsAre(0, 0));
  const std::string from_second = R"("sliding_window": 3, "max_window_layers": 1)";
  const std::string in_use = from_second + R"(, "use_sliding_window": true)";
  EXPECT_THAT(windows(from_second, "qwen2"), ElementsAre(0, 0));
  EXPECT_THAT(windows(in_use, "qwen2"), ElementsAre(0, 3));
  const std::string first_only = R"("layer_types": ["sliding_attention", "full_attention"])";
  EXPECT_THAT(windows(in_use + ", " + first_only, "qwen3"), ElementsAre(3, 0));
  EXPECT_REFUSED(windows(first_only, "qwen3"), "no sliding_window is in use");
  EXPECT_REFUSED(windows(R"("layer_types": ["full_attention"])", "qwen3"), "1 entries for 2 layers");
}

TEST_F(ModelFolder, AKeyThatMayChangeTheResultsIsRefusedByName) {
  EXPECT_REFUSED(settings_with("", "gemma"),
                 "config.json: model_type is 'gemma', and Graft reads only resnet, vit, dinov2, gpt2, llama");
  EXPECT_REFUSED(settings_with(R"("hidden_act": "gelu")"), "hidden_act is 'gelu'");
  EXPECT_REFUSED(settings_with(R"("sliding_window": 4)"), "does not know 'sliding_window'");
  EXPECT_REFUSED(settings_with(R"("partial_rotary_factor": 0.5)"), "partial_rotary_factor is '0.5'");
  EXPECT_REFUSED(settings_with(R"("rope_scaling": {"type": "yarn"})"), "rope_type is 'yarn'");
  EXPECT_REFUSED(settings_with(R"("rope_scaling": {"type": "linear"})"), "rope_scaling.factor is missing");
  EXPECT_REFUSED(settings_with(R"("rope_parameters": {"mscale": 2})"),
                 "does not know 'rope_parameters.mscale'");
  EXPECT_REFUSED(settings_with(R"("quantization_config": {"bits": 4})"), "the weights are quantized");
  EXPECT_REFUSED(settings_with(R"("hidden_size": "16")"), "hidden_size must be a whole number");
  EXPECT_REFUSED(settings_with(R"("num_key_value_heads": 3)"), "config.json: llama: 4 heads cannot share");
  EXPECT_EQ(settings_with(R"("pretraining_tp": 1, "eos_token_id": [1, 2], "_name_or_path": "a")"),
            settings_with(""));
}

TEST_F(ModelFolder, AConfigMayHaveAByteOrderMarkAndWindowsLineEnds) {
  std::string config = "\xEF\xBB\xBF";
  for (const char c : read_file(folder / "config.json")) config += c == '\n' ? "\r\n" : std::string(1, c);
  folder.write("config.json", config);
  EXPECT_EQ(loaded_logits(), logits_of(*model));
}

TEST_F(ModelFolder, SizesThatTheWeightsDoNotHaveAreRefusedBeforeAnyMemoryIsTaken) {
  settings_with(R"("vocab_size": 500000000, "hidden_size": 65536)");
  EXPECT_REFUSED(loaded_logits(), "of another shape: model.embed_tokens.weight");
}

TEST_F(ModelFolder, EveryTensorIsUsedOrKnownToBeUnusedOrRefused) {
  const std::vector<float> extra(2, 1);
  // As a LlamaModel without a head saves them.
  for (TensorToSave& tensor : stored) tensor.info.name.erase(0, std::string("model.").size());
  stored.push_back(
      {{"layers.0.self_attn.rotary_emb.inv_freq", ElementType::f32, {2}}, as_bytes(std::span(extra))});
  write_safetensors(folder / "model.safetensors", stored);
  EXPECT_EQ(loaded_logits(), logits_of(*model));

  stored.back().info.name = "score.weight";
  write_safetensors(folder / "model.safetensors", stored);
  EXPECT_REFUSED(loaded_logits(), "only in the file: score.weight");
}

TEST_F(ModelFolder, ShardsAreReadThroughSymbolicLinksToo) {
  write_shards();
  const ScratchFolder blobs;
  for (const char* name : {"config.json", "a.safetensors", "model.safetensors.index.json"}) {
    std::filesystem::rename(folder / name, blobs / name);
    std::filesystem::create_symlink(blobs / name, folder / name);
  }
  EXPECT_EQ(loaded_logits(), logits_of(*model));
}

TEST_F(ModelFolder, AShardMustBeAFileBesideTheIndex) {
  write_shards("../b.safetensors");
  EXPECT_REFUSED(loaded_logits(), "index.json: names '../b.safetensors'");
  write_shards(folder / "b.safetensors");
  EXPECT_REFUSED(loaded_logits(), "must be a .safetensors file beside it");
  write_shards("c.safetensors");
  EXPECT_REFUSED(loaded_logits(), "the shard 'c.safetensors', which is missing");
  write_shards();
  write_safetensors(folder / "b.safetensors", stored);
  EXPECT_REFUSED(loaded_logits(), "is stored twice");
  folder.write("model.safetensors.index.json", "{}");
  EXPECT_REFUSED(loaded_logits(), "has no weight_map");
}

TEST_F(ModelFolder, PickledWeightsAreRefusedWithWhatToDo) {
  std::filesystem::remove(folder / "model.safetensors");
  EXPECT_REFUSED(loaded_logits(), "has no weights");
  folder.write("pytorch_model.bin", "");
  EXPECT_REFUSED(loaded_logits(), "save it again with save_pretrained");
}

TEST_F(ModelFolder, TheFilesNeededAreKnownBeforeTheWeightsAreThere) {
  write_shards();
  FolderListing listing = list_folder(folder.path());
  listing.names.insert(listing.names.end(), {"README.md", "consolidated.safetensors", "tokenizer.json"});
  std::filesystem::remove(folder / "a.safetensors");
  EXPECT_THAT(files_needed(listing),
              ElementsAre("config.json", "tokenizer.json", "model.safetensors.index.json", "a.safetensors",
                          "b.safetensors"));
  folder.write("config.json", R"({"model_type": "t5"})");
  EXPECT_REFUSED(files_needed(listing), "model_type is 't5'");
}

TEST(Loading, SparesTheInitializersOfJustWhatItLoads) {
  const ScratchFolder folder;
  // More than one piece of the file is read and given back.
  const Shape large{.output = {(1 << 20) + 3}};
  const Graph saved;
  saved.state("a", large, {.init = init::uniform(-1, 1)});
  save(saved, folder / "a.safetensors");

  const Graph g;
  int calls = 0;
  const auto counted = [&](std::span<float> values, const Shape&, uint64_t) {
    values[0] = static_cast<float>(++calls);
  };
  const Tensor a = g.state("a", large, {.init = counted});
  const Tensor b = g.state("b", {}, {.init = counted});
  load(g, folder / "a.safetensors", {.allow_missing = true});
  EXPECT_TRUE(a.read() == saved.find("a").read());
  EXPECT_EQ(b.item(), 1);
}

// Export

TEST_F(ModelFolder, AnExportHasTheMergedWeightsTheTextFilesAndATrueConfig) {
  settings_with(
      R"("torch_dtype": "bfloat16", "eos_token_id": [1, 2], "_name_or_path": "a", "architectures": ["LlamaModel"])");
  folder.write("chat_template.jinja", "a template");
  folder.write("README.md", "of the original");
  const TrainedModel base(folder.path());
  ModelSettings settings = base.model().settings();
  settings.lora_rank = 2;
  const auto adapted = random_model(settings);
  const ScratchFolder out;
  save(adapted->graph(), out / "a.ckpt", {.model = settings.to_map(), .preprocessing = base.preprocessing()});

  export_folder(TrainedModel(out / "a.ckpt"), out / "new/model/");
  EXPECT_THAT(list_folder(out / "new/model").names,
              ElementsAre("chat_template.jinja", "config.json", "model.safetensors"));
  EXPECT_THAT(logits_of(TrainedModel(out / "new/model").model()), all_near(logits_of(*adapted), 1e-4F));
  EXPECT_EQ(read_file(out / "new/model/chat_template.jinja"), "a template");
  const Settings config = read_json_object(read_file(out / "new/model/config.json"), "config.json");
  EXPECT_EQ(config.at("torch_dtype"), "float32");
  EXPECT_EQ(config.at("eos_token_id"), "[1,2]");
  EXPECT_EQ(config.at("architectures"), R"(["LlamaForCausalLM"])");
  EXPECT_FALSE(config.contains("_name_or_path"));
}

TEST_F(ModelFolder, AnExportReplacesNothingAndAFailureLeavesNothing) {
  const TrainedModel trained(folder.path());
  EXPECT_REFUSED(export_folder(trained, folder.path()), "already holds 'config.json'");

  const ScratchFolder out;
  out.write("notes.txt", "mine");
  EXPECT_REFUSED(export_folder(trained, out / "notes.txt"), "cannot make the folder");
  {
    const FileSizeLimit full_disk(1000);
    EXPECT_REFUSED(export_folder(trained, out.path()), "model.safetensors: cannot write");
    EXPECT_REFUSED(export_folder(trained, out / "new/"), "model.safetensors: cannot write");
  }
  EXPECT_THAT(list_folder(out.path()).names, ElementsAre("notes.txt"));

  export_folder(trained, out.path());
  EXPECT_EQ(read_file(out / "notes.txt"), "mine");
}

TEST_F(ModelFolder, WhatAKilledExportLeftIsDroppedByTheNext) {
  const ScratchFolder out;
  std::filesystem::create_directory(out / "graft-export.partial");
  for (const std::string name : {"model.safetensors", "tokenizer.json", "config.json.partial"}) {
    out.write("graft-export.partial/" + name, "of another model");
  }
  export_folder(TrainedModel(folder.path()), out.path());
  EXPECT_THAT(list_folder(out.path()).names, ElementsAre("config.json", "model.safetensors"));
  EXPECT_EQ(logits_of(TrainedModel(out.path()).model()), logits_of(*model));
}

TEST(StagedFiles, ShowOnlyOnceAllAreWrittenAndKeepASecondWriterOut) {
  const ScratchFolder out;
  out.write("key", "old");
  out.write("weights", "old");
  write_staged(out.path(), "key", [&](const std::filesystem::path& stage) {
    for (const char* name : {"weights", "key"}) {
      write_atomically(stage / name, [](std::ostream& file) { file << "new"; });
    }
    EXPECT_REFUSED(write_staged(out.path(), "key", {}), "another export to it is under way");
    EXPECT_EQ(read_file(out / "key") + read_file(out / "weights"), "oldold");
  });
  EXPECT_EQ(read_file(out / "key") + read_file(out / "weights"), "newnew");
  EXPECT_THAT(list_folder(out.path()).names, ElementsAre("key", "weights"));
}

TEST(ExportFolder, GivesAModelOfCharactersATokenizerAndRefusesOtherFamilies) {
  const ScratchFolder out;
  const Preprocessing characters{
      .task = Task::next_token, .input_dims = {3}, .outputs = 5, .vocabulary = {"\n", " ", "\"", "a", "é"}};
  const auto trained = [&](const std::string& kind) {
    const auto model = random_model({.kind = kind, .outputs = 5, .layers = 1, .width = 8, .context = 3});
    save(model->graph(), out / "a.ckpt", {.model = model->settings().to_map(), .preprocessing = characters});
    return TrainedModel(out / "a.ckpt");
  };
  EXPECT_REFUSED(export_folder(trained("lstm"), out / "lstm"), ", and this model is lstm");
  EXPECT_FALSE(std::filesystem::exists(out / "lstm"));

  const TrainedModel gpt = trained("gpt");
  export_folder(gpt, out / "gpt");
  EXPECT_EQ(logits_of(TrainedModel(out / "gpt").model()), logits_of(gpt.model()));
  EXPECT_THAT(Tokenizer::from_json(read_file(out / "gpt/tokenizer.json")).encode("é \"a\n"),
              ElementsAre(4, 1, 2, 3, 0));
}

}  // namespace
}  // namespace graft::test
