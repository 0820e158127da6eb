// ./run interop checks such folders against transformers itself.

#include <memory>
#include <string>
#include <vector>

#include "framework/io/safetensors.h"
#include "graft.h"
#include "tests/models/small_inputs.h"
#include "tests/support/files.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

constexpr const char* embedding_name = "transformer.wte.weight";
constexpr const char* usual_sizes = R"("n_layer": 1, "n_embd": 4, "n_positions": 3, "n_head": 2)";

std::vector<float> times(float factor, std::vector<float> values) {
  for (float& value : values) value *= factor;
  return values;
}

class Gpt2Folder : public testing::Test {
 protected:
  Gpt2Folder() {
    // Large weights, so that the number of heads shows in the logits.
    for (const Tensor& parameter : g.parameters()) parameter.write(scattered(parameter.floats().size(), 3));
    for (const Tensor& parameter : g.parameters())
      stored.push_back({{parameter.name(), parameter.type(), parameter.dims()}, parameter.bytes()});
  }

  /// A head that is a multiple of the embedding gives that multiple of the tied model's logits.
  void store_head(float factor) {
    head = times(factor, g.find(embedding_name).read());
    stored.push_back({{"lm_head.weight", ElementType::f32, {5, 4}}, as_bytes(std::span(head))});
  }

  TrainedModel open(const std::string& more = "", const std::string& sizes = usual_sizes) const {
    write_safetensors(folder / "model.safetensors", stored);
    folder.write("config.json", text('{', more, more.empty() ? "" : ", ", sizes, R"(, "vocab_size": 5})"));
    return TrainedModel(folder.path());
  }

  ScratchFolder folder;
  Graph g;
  std::unique_ptr<Model> tied =
      make_model(g.scope(), {.kind = "gpt", .outputs = 5, .layers = 1, .heads = 2, .width = 4, .context = 3});
  std::vector<float> head;
  std::vector<TensorToSave> stored;
};

TEST_F(Gpt2Folder, AHeadThatDiffersFromTheEmbeddingIsUsed) {
  store_head(-2);
  EXPECT_THAT(logits_of(open().model()), all_near(times(-2, logits_of(*tied))));
  EXPECT_THAT(logits_of(open(R"("tie_word_embeddings": false)").model()),
              all_near(times(-2, logits_of(*tied))));
  EXPECT_REFUSED(load(g, folder.path()), "only in the file: lm_head.weight");
}

TEST_F(Gpt2Folder, AHeadOfItsOwnIsKeptInACheckpointAndFrozenUnderLora) {
  store_head(-2);
  const TrainedModel trained = open();
  ModelSettings settings = trained.model().settings();
  save(trained.model().graph(), folder / "a.ckpt",
       {.model = settings.to_map(), .preprocessing = trained.preprocessing()});
  EXPECT_EQ(logits_of(TrainedModel(folder / "a.ckpt").model()), logits_of(trained.model()));

  settings.lora_rank = 1;
  const auto adapted = make_model(Graph().scope(), settings);
  const Tensor weight = adapted->graph().find("lm_head.weight");
  ASSERT_TRUE(weight);
  EXPECT_TRUE(weight.is_frozen());
}

TEST_F(Gpt2Folder, ACopyOfTheEmbeddingStaysTiedUnlessTheConfigSaysOtherwise) {
  EXPECT_REFUSED(open(R"("tie_word_embeddings": false)"), "has no lm_head.weight");
  store_head(1);
  EXPECT_FALSE(open().model().graph().find("lm_head.weight"));
  EXPECT_TRUE(open(R"("tie_word_embeddings": false)").model().graph().find("lm_head.weight"));
}

TEST_F(Gpt2Folder, ATiedWeightMayBeStoredAsTheHeadAlone) {
  store_head(1);
  std::erase_if(stored, [](const TensorToSave& tensor) { return tensor.info.name == embedding_name; });
  EXPECT_EQ(logits_of(open().model()), logits_of(*tied));
}

TEST_F(Gpt2Folder, ATensorThatTheModelLacksIsRefused) {
  const std::vector<float> bias(5, 1);
  stored.push_back({{"lm_head.bias", ElementType::f32, {5}}, as_bytes(std::span(bias))});
  EXPECT_REFUSED(open(), "only in the file: lm_head.bias");
}

TEST_F(Gpt2Folder, AliasesAreHonouredAndWin) {
  const std::string aliases =
      R"("num_hidden_layers": 1, "hidden_size": 4, "max_position_embeddings": 3, "num_attention_heads": 2)";
  EXPECT_EQ(logits_of(open(R"("n_head": 4)", aliases).model()), logits_of(*tied));
  EXPECT_EQ(open(R"("num_attention_heads": 4)").model().settings().heads, 4);
}

TEST_F(Gpt2Folder, AKeyThatMayChangeTheResultsIsRefusedByName) {
  EXPECT_REFUSED(open(R"("is_causal": false)"), "is_causal is 'false'");
  EXPECT_REFUSED(open(R"("pruned_heads": {"0": [1]})"), "pruned_heads is");
  EXPECT_REFUSED(open(R"("sliding_window": 2, "auto_map": {})"),
                 "does not know 'auto_map', 'sliding_window'");
  const std::string harmless = R"("is_causal": true, "n_ctx": 3, "_name_or_path": "a", "attn_pdrop": 0.1)";
  EXPECT_EQ(logits_of(open(harmless).model()), logits_of(*tied));
}

}  // namespace
}  // namespace graft::test
