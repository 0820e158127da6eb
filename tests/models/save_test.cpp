#include "framework/io/safetensors.h"
#include "framework/runtime/first_touch.h"
#include "graft.h"
#include "tests/models/small_inputs.h"
#include "tests/support/files.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;

const ModelSettings small_gpt{.kind = "gpt", .outputs = 5, .layers = 1, .heads = 2, .width = 4, .context = 3};

std::unique_ptr<Model> fresh(const ModelSettings& settings, uint64_t seed) {
  return make_model(Graph({.seed = seed, .threads = 1}).scope(), settings);
}

TEST(Save, FetchingPagesForALoadChangesNoByte) {
  std::string memory(17 << 20, '\0');
  memory.replace(4000, 5000, 5000, 'x');
  const std::string before = memory;
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(memory));
  runtime::fetch_pages(std::vector{bytes.first(0), bytes.first(4097), bytes.subspan(4097)}, /*threads=*/3);
  EXPECT_TRUE(memory == before);
}

TEST(Save, ATiedWeightStaysOneTensorInEitherFormat) {
  const ScratchFolder folder;
  const auto saved = fresh(small_gpt, 1);
  for (const std::string& path : {folder / "gpt.ckpt", folder / "gpt.safetensors"}) {
    save(saved->graph(), path);
    const auto loaded = fresh(small_gpt, 2);
    load(loaded->graph(), path);
    EXPECT_EQ(logits_of(*loaded), logits_of(*saved));
    EXPECT_EQ(open_model_file(path).tensors->tensors().size(), 16);

    const std::string before = read_file(path);
    save(loaded->graph(), path);
    EXPECT_EQ(read_file(path), before);
  }
}

TEST(Save, LoadsTheModelAloneFromATrainingCheckpointBeforeItsFirstUse) {
  const ScratchFolder folder;
  const Graph trained;
  const Linear layer(trained.scope() / "layer", 2);
  const AdamW adam(sum(layer(trained.input("x", {.batch = {1}, .output = {3}}))));
  save(training_tensors(trained), folder / "run.ckpt");
  EXPECT_TRUE(open_model_file(folder / "run.ckpt").tensors->find("layer.weight.m")->is_training_state);

  const Graph g({.seed = 2});
  const Linear unused(g.scope() / "layer", 2);
  load(g, folder / "run.ckpt");
  EXPECT_THAT(unused.weight().dims(), ElementsAre(2, 3));
  EXPECT_EQ(unused.weight().read(), layer.weight().read());
}

TEST(Save, LoadsAllOrNothingUnlessAPartIsAskedFor) {
  const ScratchFolder folder;
  const auto saved = fresh({.kind = "mlp", .input = {2}, .outputs = 3, .hidden = {4, 4}}, 1);
  save(saved->graph(), folder / "mlp.ckpt");
  const Graph g = fresh({.kind = "mlp", .input = {2}, .outputs = 3, .hidden = {4}}, 2)->graph();
  g.state("scale");
  const auto before = saved_values(g);

  EXPECT_REFUSED(load(g, folder / "mlp.ckpt"),
                 "missing from the file: scale\n  only in the file: layers.2.weight, layers.2.bias\n"
                 "  of another shape: layers.1.weight (f32 [4, 4] in the file, f32 [3, 4] in the model)");
  EXPECT_EQ(saved_values(g), before);
  const LoadReport report = load(g, folder / "mlp.ckpt", {true, true, true});
  EXPECT_THAT(report.misshapen, ElementsAre("layers.1.weight", "layers.1.bias"));
  EXPECT_EQ(g.find("layers.0.weight").read(), saved->graph().find("layers.0.weight").read());
  EXPECT_EQ(g.find("layers.1.weight").read(), before.at("layers.1.weight"));
}

TEST(Save, MergesAdapters) {
  const ScratchFolder folder;
  ModelSettings settings = small_gpt;
  settings.lora_rank = 2;
  const auto adapted = fresh(settings, 1);
  for (const Tensor& parameter : adapted->graph().parameters()) {
    if (is_adapter(parameter)) parameter.write(scattered(parameter.floats().size(), 3));
  }
  const std::vector<float> expected = logits_of(*adapted);
  save_merged(*adapted, folder / "merged.safetensors");

  const auto plain = fresh(small_gpt, 2);
  load(plain->graph(), folder / "merged.safetensors");
  EXPECT_THAT(logits_of(*plain), all_near(expected));
}

// As in OpenAI's own files: no prefix, and a causal mask among the weights.
void write_gpt2_weights(const Model& model, const std::string& path) {
  const std::vector<float> mask(9, 1);
  std::vector<TensorToSave> tensors{
      {{"h.0.attn.bias", ElementType::f32, {1, 1, 3, 3}}, as_bytes(std::span(mask))}};
  for (const Tensor& tensor : model.graph().parameters()) {
    const std::string name = tensor.name();
    tensors.push_back({{name.substr(name.find('.') + 1), tensor.type(), tensor.dims()}, tensor.bytes()});
  }
  write_safetensors(path, tensors);
}

TEST(Save, ReadsAHuggingFaceFolderAndRefusesOtherArchitectures) {
  const ScratchFolder folder;
  const auto original = fresh(small_gpt, 1);
  write_gpt2_weights(*original, folder / "model.safetensors");
  EXPECT_REFUSED(TrainedModel(folder.path()), "without the config.json");

  const auto open_with = [&](const std::string& more) {
    folder.write("config.json",
                 R"({"vocab_size": 5, "n_layer": 1, "n_embd": 4, "n_positions": 3, "n_inner": null,
                                    "layer_norm_epsilon": 0.00001, "id2label": {"0": "A"}, )" +
                     more + '}');
    return TrainedModel(folder.path());
  };
  EXPECT_EQ(logits_of(open_with(R"("n_head": 2)").model()), logits_of(*original));
  EXPECT_REFUSED(open_with(R"("n_head": 2.5)"), "config.json: n_head must be a whole number");
  EXPECT_REFUSED(open_with(R"("model_type": "t5")"), "model_type is 't5'");
  EXPECT_REFUSED(open_with(R"("activation_function": "relu")"), "needs gelu_new");
  EXPECT_REFUSED(open_with("oops"), "config.json: is not JSON: parse error at line 2");
}

}  // namespace
}  // namespace graft::test
