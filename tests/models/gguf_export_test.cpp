#include <algorithm>
#include <filesystem>
#include <set>

#include <gmock/gmock.h>

#include "models/data/tokenizer/word_patterns.h"
#include "models/export/gguf.h"
#include "tests/support/files.h"
#include "tests/support/gguf_file.h"
#include "tests/support/small_folders.h"
#include "tests/support/small_tokenizers.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class GgufExport : public ::testing::Test {
 protected:
  static constexpr int64_t outputs = 272;  // More than either tokenizer has tokens.
  using Words = std::vector<std::string>;

  /// Of the members below, as the test has left them.
  GgufFile exported(const GgufOptions& options = {}) {
    texts["tokenizer.json"] = tokenizer.json();
    model = write_model_folder(folder / "model", settings, texts);
    notes = export_gguf(TrainedModel(folder / "model"), path, options);
    return GgufFile(path);
  }

  std::vector<float> weights(const std::string& name) const { return model->graph().find(name).read(); }

  static std::string split_at(std::string_view regex) {
    return text(R"({"type":"Sequence","pretokenizers":[{"type":"Split","behavior":"Isolated","pattern":)",
                json_text({{"Regex", std::string(regex)}}),
                R"(},{"type":"ByteLevel","add_prefix_space":false,"use_regex":false}]})");
  }

  void use_metaspace(const std::string& scheme, bool splits = false) {
    tokenizer = byte_fallback_tokenizer();
    tokenizer.normalizer = "null";
    tokenizer.pre_tokenizer = json_text(
        {{"type", "Metaspace"}, {"replacement", "▁"}, {"prepend_scheme", scheme}, {"split", splits}});
    texts["tokenizer_config.json"] = R"({"bos_token":"<s>","eos_token":"</s>"})";
  }

  ScratchFolder folder;
  std::string path = folder / "helper.gguf";
  ModelSettings settings = small_llama({}, outputs);
  TokenizerFile tokenizer = byte_level_tokenizer();
  FolderTexts texts = {{"tokenizer_config.json", R"({"eos_token":"<|im_end|>"})"}};
  std::unique_ptr<Model> model;
  Words notes;
};

TEST_F(GgufExport, DescribesTheModel) {
  const GgufFile file = exported();
  EXPECT_EQ(file.value<std::string>("general.architecture"), "llama");
  EXPECT_EQ(file.value<std::string>("general.name"), "helper");
  EXPECT_EQ(file.value<uint32_t>("general.file_type"), 1);
  EXPECT_EQ(file.value<uint32_t>("llama.context_length"), 64);
  EXPECT_EQ(file.value<uint32_t>("llama.feed_forward_length"), 24);
  EXPECT_EQ(file.value<uint32_t>("llama.attention.head_count_kv"), 2);
  EXPECT_EQ(file.value<uint32_t>("llama.attention.key_length"), 4);
  EXPECT_EQ(file.tensors.size(), 2 + 2 * 9);
  EXPECT_FALSE(file.tensors.contains("output.weight"));
  EXPECT_THAT(file.tensors.at("blk.1.ffn_down.weight").dims, ElementsAre(24, 16));
  EXPECT_THAT(notes, IsEmpty());

  settings.untied_head = true;
  EXPECT_EQ(exported({.type = GgufType::f32}).numbers<float>("output.weight", outputs * 16),
            random_model(settings)->graph().find("lm_head.weight").read());
}

TEST_F(GgufExport, InterleavesTheHeadsOfLlamaButNotOfQwen) {
  const auto expect_key_rows = [&](const OwnSettings& own, const std::vector<size_t>& order) {
    settings = small_llama(own, outputs);
    const GgufFile file = exported({.type = GgufType::f32});
    const std::vector<float> weight = weights("model.layers.1.self_attn.k_proj.weight");
    const std::vector<float> bias = weights("model.layers.1.self_attn.k_proj.bias");
    for (size_t row = 0; row < order.size(); ++row) {
      EXPECT_EQ(file.numbers<float>("blk.1.attn_k.bias", 8)[row], bias[order[row]]);
      EXPECT_EQ(file.numbers<float>("blk.1.attn_k.weight", 8 * 16)[row * 16 + 3],
                weight[order[row] * 16 + 3]);
    }
    EXPECT_EQ(file.numbers<float>("blk.1.attn_v.weight", 8 * 16),
              weights("model.layers.1.self_attn.v_proj.weight"));
  };
  expect_key_rows({{"attention_bias", true}}, {0, 2, 1, 3, 4, 6, 5, 7});
  expect_key_rows({{"variant", "qwen2"}}, {0, 1, 2, 3, 4, 5, 6, 7});
}

TEST_F(GgufExport, TransposesGptAndCutsItsPositions) {
  settings = {.kind = "gpt", .outputs = outputs, .layers = 1, .heads = 2, .width = 8, .context = 16};
  const GgufFile file = exported({.type = GgufType::f32, .context = 5});
  EXPECT_THAT(file.tensors.at("position_embd.weight").dims, ElementsAre(8, 5));
  EXPECT_THAT(file.tensors.at("blk.0.attn_qkv.weight").dims, ElementsAre(8, 24));
  EXPECT_EQ(file.numbers<float>("blk.0.attn_qkv.weight", 24 * 8)[20 * 8 + 3],
            weights("transformer.h.0.attn.c_attn.weight")[3 * 24 + 20]);
  EXPECT_EQ(exported().tensors.at("position_embd.weight").type, 0);
}

TEST_F(GgufExport, QuantizesOnlyMatricesOfWholeBlocks) {
  settings.width = 32;
  const GgufFile file = exported({.type = GgufType::q8_0});
  EXPECT_EQ(file.tensors.at("blk.0.ffn_up.weight").type, 8);
  EXPECT_EQ(file.tensors.at("blk.0.ffn_down.weight").type, 1);
  EXPECT_EQ(file.tensors.at("blk.0.ffn_norm.weight").type, 0);
}

TEST_F(GgufExport, MergesAdapters) {
  exported();
  const TrainedModel trained(folder / "model");
  const auto& layers = trained.model().linear_layers();
  const Linear& up = *std::ranges::find(layers, "model.layers.0.mlp.up_proj", &Linear::name);
  up.add_adapter(2);
  up.adapter()->a.fill(0.5);
  up.adapter()->b.fill(3);
  export_gguf(trained, path, {.type = GgufType::f32});
  EXPECT_EQ(GgufFile(path).tensors.size(), 2 + 2 * 9);
  EXPECT_FLOAT_EQ(GgufFile(path).numbers<float>("blk.0.ffn_up.weight", 1)[0],
                  weights("model.layers.0.mlp.up_proj.weight")[0] + 3);
}

TEST_F(GgufExport, ScalesTheRotaryEmbedding) {
  settings = small_llama({{"rope_scaling", "linear"}, {"rope_factor", 4.0}}, outputs);
  EXPECT_EQ(exported().value<float>("llama.rope.scaling.factor"), 4);
  // In 32 positions, the first pair makes five turns and the second a twentieth of one.
  settings =
      small_llama({{"rope_scaling", "llama3"}, {"rope_factor", 8.0}, {"rope_original_context", 32}}, outputs);
  EXPECT_THAT(exported().numbers<float>("rope_freqs.weight", 2), ElementsAre(1, 8));
  settings.own["variant"] = "qwen3";
  EXPECT_REFUSED(exported(), "qwen3 has no rope scaling of type llama3");
}

TEST_F(GgufExport, RefusesModelsThatLlamaCppWouldComputeDifferently) {
  settings = small_llama({{"variant", "qwen3"}, {"attention_bias", true}}, outputs);
  EXPECT_REFUSED(exported(), "helper.gguf: cannot export: llama.cpp's qwen3 has no attention_bias");
  settings = small_llama({{"variant", "qwen2"}, {"head_width", 8}}, outputs);
  EXPECT_REFUSED(exported(), "qwen2 has no head_dim");
  settings = small_llama({{"variant", "mistral"}, {"sliding_window", 8}}, outputs);
  EXPECT_REFUSED(exported(), "no sliding_window, and would give other results past 8 tokens");
  EXPECT_REFUSED(exported({.context = 9}), "set `context = 8`");
  EXPECT_REFUSED(exported({.context = 65}), "`context` must be from 1 to the model's 64");
  EXPECT_FALSE(std::filesystem::exists(path));
  EXPECT_EQ(exported({.context = 8}).value<uint32_t>("llama.context_length"), 8);

  write_model_folder(folder / "bare", small_llama());
  EXPECT_REFUSED(export_gguf(TrainedModel(folder / "bare"), path), "needs a tokenizer");
  settings = small_llama({}, 200);
  EXPECT_REFUSED(exported(), "has 266 tokens, but the model has only 200");
}

TEST_F(GgufExport, ListsATokenForEachOutput) {
  tokenizer.added_tokens = R"([{"content":"<|im_end|>","special":true},{"content":"[PAD271]"}])";
  const GgufFile file = exported();
  const auto& tokens = file.value<Words>("tokenizer.ggml.tokens");
  EXPECT_EQ(std::set(tokens.begin(), tokens.end()).size(), outputs);
  EXPECT_EQ(tokens[258], "Ġthe");
  const auto& types = file.value<std::vector<int32_t>>("tokenizer.ggml.token_type");
  EXPECT_THAT(std::vector(types.begin() + 263, types.begin() + 267), ElementsAre(1, 3, 4, 5));
  EXPECT_EQ(file.value<Words>("tokenizer.ggml.merges")[2], "Ġt he");
  EXPECT_FALSE(file.value<bool>("tokenizer.ggml.add_bos_token"));
}

TEST_F(GgufExport, KeepsTheChatTemplateAndAllEndMarks) {
  texts["chat_template.jinja"] = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}";
  texts["generation_config.json"] = R"({"eos_token_id":[264,265,50256,10,46]})";
  const GgufFile file = exported();
  EXPECT_EQ(file.value<std::string>("tokenizer.chat_template"), texts["chat_template.jinja"]);
  EXPECT_EQ(file.value<uint32_t>("tokenizer.ggml.eos_token_id"), 265);
  EXPECT_EQ(file.value<uint32_t>("tokenizer.ggml.eot_token_id"), 264);
  EXPECT_EQ(file.value<uint32_t>("tokenizer.ggml.eom_token_id"), 10);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("may not stop at '.'")));
}

TEST_F(GgufExport, NamesThePreTokenizerByWhatItDoes) {
  const auto name = [&] { return exported().value<std::string>("tokenizer.ggml.pre"); };
  EXPECT_EQ(name(), "gpt-2");
  tokenizer.pre_tokenizer =
      text(R"({"type":"Sequence","pretokenizers":[{"type":"Digits","individual_digits":true},)",
           tokenizer.pre_tokenizer, "]}");
  EXPECT_EQ(name(), "smollm");
  tokenizer.pre_tokenizer = split_at(tokenization::llama3_regex);
  EXPECT_EQ(name(), "smaug-bpe");
  tokenizer.model.insert(1, R"("ignore_merges":true,)");
  EXPECT_EQ(name(), "llama-bpe");
  tokenizer.pre_tokenizer = split_at(tokenization::qwen_regex);
  EXPECT_REFUSED(name(), "with ignore_merges on");
  tokenizer.model = byte_level_tokenizer().model;
  tokenizer.normalizer = R"({"type":"NFC"})";
  EXPECT_EQ(name(), "qwen2");
  EXPECT_THAT(notes, ElementsAre(HasSubstr("NFC")));
}

TEST_F(GgufExport, ScoresTheTokensOfByteFallbackByTheirMerges) {
  tokenizer = byte_fallback_tokenizer();
  texts["tokenizer_config.json"] = R"({"eos_token":"</s>"})";
  const GgufFile file = exported();
  EXPECT_EQ(file.value<std::string>("tokenizer.ggml.model"), "llama");
  const auto& scores = file.value<std::vector<float>>("tokenizer.ggml.scores");
  EXPECT_THAT(std::vector(scores.begin() + 264, scores.end()), ElementsAre(-1, -2, -3, -4, -5, 0, 0, 0));
  const auto& types = file.value<std::vector<int32_t>>("tokenizer.ggml.token_type");
  EXPECT_THAT(std::vector(types.begin(), types.begin() + 9), ElementsAre(2, 3, 3, 1, 1, 1, 1, 1, 6));
  EXPECT_EQ(file.value<uint32_t>("tokenizer.ggml.bos_token_id"), 1);
  EXPECT_TRUE(file.value<bool>("tokenizer.ggml.add_bos_token"));
  EXPECT_TRUE(file.value<bool>("tokenizer.ggml.add_space_prefix"));
  EXPECT_THAT(notes, IsEmpty());
}

TEST_F(GgufExport, PrefersChatsWhereTheSpacePrefixCannotFitAllTexts) {
  const auto adds_prefix = [&] { return exported().value<bool>("tokenizer.ggml.add_space_prefix"); };
  use_metaspace("never");
  EXPECT_FALSE(adds_prefix());
  EXPECT_THAT(notes, IsEmpty());
  use_metaspace("first");
  EXPECT_TRUE(adds_prefix());
  EXPECT_THAT(notes, ElementsAre(HasSubstr("after a special token"), HasSubstr("starts with one")));
  texts["chat_template.jinja"] = "{{ bos_token }}{{ messages[0].content }}";
  EXPECT_FALSE(adds_prefix());
  EXPECT_THAT(notes, ElementsAre(HasSubstr("start a plain prompt with a space")));
  texts["chat_template.jinja"] = "{{ messages[0].content }}";
  EXPECT_TRUE(adds_prefix());
  EXPECT_THAT(notes.front(), HasSubstr("will start a chat with '<s>'"));
}

TEST_F(GgufExport, RefusesTokenizersThatLlamaCppLacks) {
  const auto with = [&](TokenizerFile base, std::string TokenizerFile::* member, const std::string& json) {
    tokenizer = std::move(base);
    tokenizer.*member = json;
    exported();
  };
  const TokenizerFile bytes = byte_level_tokenizer();
  const TokenizerFile fallback = byte_fallback_tokenizer();
  EXPECT_REFUSED(with(bytes, &TokenizerFile::pre_tokenizer, split_at("x+")), "cuts words by ['x+']");
  EXPECT_REFUSED(
      with(bytes, &TokenizerFile::pre_tokenizer, R"({"type":"ByteLevel","add_prefix_space":true})"),
      "tokenizer.json: pre_tokenizer.add_prefix_space: llama.cpp lacks");
  EXPECT_REFUSED(with(bytes, &TokenizerFile::pre_tokenizer, "null"), "needs byte_fallback");
  EXPECT_REFUSED(with(bytes, &TokenizerFile::normalizer, R"({"type":"Lowercase"})"), "this Lowercase step");
  EXPECT_REFUSED(with(bytes, &TokenizerFile::added_tokens, R"([{"content":"<a>","lstrip":true}])"), "lstrip");
  EXPECT_REFUSED(with(bytes, &TokenizerFile::added_tokens, R"([{"content":"a\u0000"}])"),
                 "zero byte in token 264");
  EXPECT_REFUSED(with(fallback, &TokenizerFile::normalizer, "null"), "needs spaces to be spelt");
  std::string unmerged = fallback.model;
  unmerged.replace(unmerged.find("a a"), 3, "h e");
  EXPECT_REFUSED(with(fallback, &TokenizerFile::model, unmerged), "none makes 'aa', but llama.cpp would");
  use_metaspace("first", /*splits=*/true);
  EXPECT_REFUSED(exported(), "would merge across them");
  tokenizer = word_piece_tokenizer();
  EXPECT_REFUSED(exported(), "only BPE");
}

}  // namespace
}  // namespace graft::test
