#pragma once

#include <string>
#include <utility>
#include <vector>

#include "framework/base/text.h"
#include "framework/io/json.h"
#include "models/data/tokenizer/byte_spelling.h"
#include "models/data/tokenizer/tokenizer.h"

// Small tokenizer.json files, one for each kind of published model. A test changes the members that it is
// about.

namespace graft::test {

/// Each member is JSON.
struct TokenizerFile {
  std::string added_tokens = "[]";
  std::string normalizer = "null";
  std::string pre_tokenizer = "null";
  std::string model;
  std::string post_processor = "null";
  std::string decoder = "null";

  std::string json() const {
    return text(R"({"version":"1.0","added_tokens":)", added_tokens, R"(,"normalizer":)", normalizer,
                R"(,"pre_tokenizer":)", pre_tokenizer, R"(,"post_processor":)", post_processor,
                R"(,"decoder":)", decoder, R"(,"model":)", model, '}');
  }

  Tokenizer load() const { return Tokenizer::from_json(json()); }
};

/// Ids count up from 0.
inline std::string vocab_json(const std::vector<std::string>& tokens) {
  JsonObject ids;
  for (const std::string& token : tokens) ids.emplace_back(token, std::ssize(ids));
  return json_text(ids);
}

inline std::string special_tokens_json(const std::vector<std::string>& tokens) {
  const auto entry = [](const std::string& token) {
    return json_text({{"content", token}, {"special", true}});
  };
  return '[' + join(tokens, ",", entry) + ']';
}

/// The vocabulary is the alphabet and then the result of each merge. `options` are members, each with its
/// comma.
inline std::string bpe_json(std::vector<std::string> alphabet, const std::vector<std::string>& merges,
                            const std::string& options = "") {
  for (std::string joined : merges) alphabet.push_back(joined.erase(joined.find(' '), 1));
  return text(R"({"type":"BPE",)", options, R"("vocab":)", vocab_json(alphabet), R"(,"merges":)",
              json_list(merges), '}');
}

/// The id of each byte is the byte.
inline std::vector<std::string> byte_level_alphabet() {
  std::vector<std::string> alphabet;
  for (int byte = 0; byte < 256; ++byte) {
    const std::string raw(1, static_cast<char>(byte));
    tokenization::Rewriter rewriter({.text = raw});
    tokenization::spell_bytes(rewriter);
    alphabet.emplace_back(rewriter.finish().text);
  }
  return alphabet;
}

/// Like GPT-2's and SmolLM2's.
inline TokenizerFile byte_level_tokenizer() {
  return {
      .added_tokens = special_tokens_json({"<|im_start|>", "<|im_end|>"}),
      .pre_tokenizer = R"({"type":"ByteLevel","add_prefix_space":false})",
      .model = bpe_json(byte_level_alphabet(), {"h e", "Ġ t", "Ġt he", "a a", "aa aa", "Ċ Ċ", "Ġ Ġ", ". Ċ"}),
      .decoder = R"({"type":"ByteLevel"})"};
}

/// Like Llama 2's.
inline TokenizerFile byte_fallback_tokenizer() {
  std::vector<std::string> alphabet = {"<unk>", "<s>", "</s>", "▁", "a", "e", "h", "t"};
  for (int byte = 0; byte < 256; ++byte) alphabet.push_back(tokenization::byte_token(byte));
  return {
      .added_tokens = special_tokens_json({"<unk>", "<s>", "</s>"}),
      .normalizer = R"({"type":"Sequence","normalizers":[{"type":"Prepend","prepend":"▁"},
                            {"type":"Replace","pattern":{"String":" "},"content":"▁"}]})",
      .model = bpe_json(alphabet, {"h e", "▁ t", "▁t he", "a a", "▁ ▁"},
                        R"("unk_token":"<unk>","fuse_unk":true,"byte_fallback":true,)"),
      .post_processor = R"({"type":"TemplateProcessing","special_tokens":{"<s>":{"ids":[1]}},
              "single":[{"SpecialToken":{"id":"<s>","type_id":0}},{"Sequence":{"id":"A","type_id":0}}],
              "pair":[{"SpecialToken":{"id":"<s>","type_id":0}},{"Sequence":{"id":"A","type_id":0}},
                      {"SpecialToken":{"id":"<s>","type_id":1}},{"Sequence":{"id":"B","type_id":1}}]})",
      .decoder = R"({"type":"Sequence","decoders":[{"type":"Replace","pattern":{"String":"▁"},"content":" "},
              {"type":"ByteFallback"},{"type":"Fuse"},{"type":"Strip","content":" ","start":1,"stop":0}]})"};
}

/// Like uncased BERT's, which names no type for its model.
inline TokenizerFile word_piece_tokenizer() {
  const std::string vocab =
      vocab_json({"[UNK]", "[CLS]", "[SEP]", "the", "un", "##aff", "##able", "a", "##a", "cafe", ",", "中"});
  return {.added_tokens = special_tokens_json({"[UNK]", "[CLS]", "[SEP]"}),
          .normalizer = R"({"type":"BertNormalizer","clean_text":true,"handle_chinese_chars":true,
                            "strip_accents":null,"lowercase":true})",
          .pre_tokenizer = R"({"type":"BertPreTokenizer"})",
          .model = text(R"({"unk_token":"[UNK]","continuing_subword_prefix":"##",)",
                        R"("max_input_chars_per_word":100,"vocab":)", vocab, '}'),
          .post_processor = R"({"type":"BertProcessing","cls":["[CLS]",1],"sep":["[SEP]",2]})",
          .decoder = R"({"type":"WordPiece","prefix":"##","cleanup":true})"};
}

/// Like XLM-R's. Its character map has one rule: "A" becomes "aa".
inline TokenizerFile unigram_tokenizer() {
  return {.added_tokens = special_tokens_json({"<s>", "</s>", "<unk>"}),
          .normalizer = R"({"type":"Precompiled","precompiled_charsmap":"DAAAAAAAAQBBDQAAAAAAgGFhAA=="})",
          .pre_tokenizer = R"({"type":"Sequence","pretokenizers":[{"type":"WhitespaceSplit"},
                               {"type":"Metaspace","replacement":"▁","add_prefix_space":true}]})",
          .model =
              R"({"unk_id":2,"vocab":[["<s>",0.0],["</s>",0.0],["<unk>",0.0],["▁",-2.0],["a",-3.0],["b",-3.0],
                       ["c",-9.0],["ab",-4.0],["bc",-4.5],["▁the",-1.5],["<",-5.0],["s",-5.0],[">",-5.0]]})",
          .post_processor = R"({"type":"RobertaProcessing","cls":["<s>",0],"sep":["</s>",1]})",
          .decoder = R"({"type":"Metaspace","replacement":"▁","add_prefix_space":true})"};
}

inline std::vector<TokenizerFile> small_tokenizers() {
  return {byte_level_tokenizer(), byte_fallback_tokenizer(), word_piece_tokenizer(), unigram_tokenizer()};
}

}  // namespace graft::test
