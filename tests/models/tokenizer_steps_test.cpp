// The components of tokenizer.json one by one, and what is refused.
#include "models/data/tokenizer/pipeline.h"
#include "tests/support/files.h"
#include "tests/support/small_tokenizers.h"

namespace graft::test {
namespace {

/// What reaches the model: words as they are, and added tokens in braces.
std::string words_before_the_model(TokenizerFile file, std::string_view words) {
  file.model = bpe_json({"a"}, {});
  const tokenization::Pipeline pipeline(tokenization::JsonTree(file.json()).root(), "", "");
  std::vector<std::string> found;
  pipeline.split(
      {.text = words},
      [&](int32_t id, const auto&) { found.push_back(text('{', pipeline.vocabulary.token(id), '}')); },
      [&](const tokenization::Piece& word) { found.emplace_back(word.text); });
  return join(found, "|");
}

std::string normalized_by(const std::string& members, std::string_view words) {
  return words_before_the_model({.normalizer = '{' + members + '}'}, words);
}

std::string pre_tokenized_by(const std::string& members, std::string_view words) {
  return words_before_the_model({.pre_tokenizer = '{' + members + '}'}, words);
}

std::string model_tokens(const std::string& model, std::string_view words) {
  const Tokenizer tokenizer = TokenizerFile{.model = model}.load();
  return tokenizer.decode(tokenizer.encode(words));  // With no decoder, spaces part the tokens.
}

TEST(Normalizer, GivesUnicodesNormalForms) {
  EXPECT_EQ(normalized_by(R"("type":"NFC")", "e\u0301 ﬁ \u1100\u1161\u11A8"), "\u00E9 ﬁ \uAC01");
  EXPECT_EQ(normalized_by(R"("type":"NFD")", "\u00E9\u0323"), "e\u0323\u0301");
  EXPECT_EQ(normalized_by(R"("type":"NFKC")", "ﬁ\uFF76\uFF9E"), "fi\u30AC");
  EXPECT_EQ(normalized_by(R"("type":"NFKD")", "²\u00E9"), "2e\u0301");
  EXPECT_EQ(normalized_by(R"("type":"NFKC")", "\u32FF"), "\u32FF");  // From Unicode 12.1.
}

TEST(Normalizer, ChangesCaseAccentsAndSpaces) {
  EXPECT_EQ(normalized_by(R"("type":"Lowercase")", "AÉΣİ"), "aéσi\u0307");
  EXPECT_EQ(normalized_by(R"("type":"StripAccents")", "e\u0301\u00E9"), "e\u00E9");
  EXPECT_EQ(normalized_by(R"("type":"Strip","strip_left":true,"strip_right":false)", "\u3000 a "), "a ");
  EXPECT_EQ(normalized_by(R"("type":"Strip","strip_left":true,"strip_right":true)", "  "), "");
  EXPECT_EQ(normalized_by(R"("type":"Replace","pattern":{"Regex":" {2,}"},"content":"_")", "a b   c"),
            "a b_c");
  EXPECT_EQ(normalized_by(
                R"("type":"BertNormalizer","clean_text":true,"handle_chinese_chars":true,"lowercase":false)",
                "É\t\u200Ba中"),
            "É a 中 ");
}

TEST(Normalizer, RefusesToGrowATextWithoutBound) {
  const std::string tenfold = R"({"type":"Replace","pattern":{"String":"a"},"content":"aaaaaaaaaa"})";
  const std::string chain =
      R"("type":"Sequence","normalizers":[)" + join(std::vector(12, tenfold), ",") + ']';
  EXPECT_REFUSED(normalized_by(chain, "a"), "past the limit");
}

TEST(PreTokenizer, TreatsDelimitersAsTheBehaviorSays) {
  const auto split = [](const char* behavior, const char* invert = "false") {
    return pre_tokenized_by(
        text(R"("type":"Split","pattern":{"String":"-"},"behavior":")", behavior, R"(","invert":)", invert),
        "-a--b");
  };
  EXPECT_EQ(split("Removed"), "a|b");
  EXPECT_EQ(split("Isolated"), "-|a|-|-|b");
  EXPECT_EQ(split("MergedWithPrevious"), "-|a-|-|b");
  EXPECT_EQ(split("MergedWithNext"), "-a|-|-b");
  EXPECT_EQ(split("Contiguous"), "-|a|--|b");
  EXPECT_EQ(split("Removed", "true"), "-|-|-");
}

TEST(PreTokenizer, SplitsByKindOfCharacter) {
  EXPECT_EQ(pre_tokenized_by(R"("type":"Digits","individual_digits":true)", "a12½"), "a|1|2|½");
  EXPECT_EQ(pre_tokenized_by(R"("type":"Digits","individual_digits":false)", "a12b"), "a|12|b");
  EXPECT_EQ(pre_tokenized_by(R"("type":"Whitespace")", "a_1?! é"), "a_1|?!|é");
  EXPECT_EQ(pre_tokenized_by(R"("type":"Punctuation")", "a$¿ €"), "a|$|¿| €");
  EXPECT_EQ(pre_tokenized_by(R"("type":"ByteLevel","add_prefix_space":true)", "it's  12"), " it|'s| | 12");
}

TEST(PreTokenizer, PrependsAsTheSchemeSays) {
  const auto shown = [](const char* scheme) {
    return words_before_the_model(
        {.added_tokens = R"([{"content":"<x>"}])",
         .pre_tokenizer = text(R"({"type":"Metaspace","replacement":"_","prepend_scheme":")", scheme, "\"}")},
        "a b<x>c");
  };
  EXPECT_EQ(shown("always"), "_a|_b|{<x>}|_c");
  EXPECT_EQ(shown("first"), "_a|_b|{<x>}|c");
  EXPECT_EQ(shown("never"), "a|_b|{<x>}|c");
}

TEST(AddedTokens, HonourTheirFlags) {
  const auto found = [](const char* flag, std::string_view words) {
    return words_before_the_model(
        {.added_tokens = text(R"([{"content":"Ab",)", flag, R"(},{"content":"Abc","normalized":false}])"),
         .normalizer = R"({"type":"Lowercase"})"},
        words);
  };
  EXPECT_EQ(found(R"("normalized":false)", "AB Ab Abc"), "ab |{Ab}| |{Abc}");
  EXPECT_EQ(found(R"("normalized":true)", "AB"), "{Ab}");
  EXPECT_EQ(found(R"("lstrip":true)", "x \n ab y"), "x|{Ab}| y");
  EXPECT_EQ(found(R"("rstrip":true)", "x ab \n y"), "x |{Ab}|y");
  EXPECT_EQ(found(R"("single_word":true)", "éab ab, ab_"), "éab |{Ab}|, ab_");
}

TEST(Bpe, MergesByRankAndThenFromTheLeft) {
  EXPECT_EQ(model_tokens(bpe_json({"a", "b", "c"}, {"b c", "a b", "a a"}), "abcaaa"), "a bc aa a");
  EXPECT_EQ(model_tokens(R"({"vocab":{"a":0," ":1,"a ":2},"merges":[["a"," "]]})", "aa "), "a a ");
}

TEST(Bpe, CanTakeAWholeWordWithoutMerges) {
  EXPECT_EQ(model_tokens(bpe_json({"a", "aa"}, {}), "aa"), "a a");
  EXPECT_EQ(model_tokens(bpe_json({"a", "aa"}, {}, R"("ignore_merges":true,)"), "aa"), "aa");
}

TEST(Bpe, DropsOrReplacesUnknownCharacters) {
  EXPECT_EQ(model_tokens(bpe_json({"a", "?"}, {}), "axya"), "a a");
  EXPECT_EQ(model_tokens(bpe_json({"a", "?"}, {}, R"("unk_token":"?",)"), "axya"), "a ? ? a");
  EXPECT_EQ(model_tokens(bpe_json({"a", "?"}, {}, R"("unk_token":"?","fuse_unk":true,)"), "axya"), "a ? a");
  EXPECT_REFUSED(model_tokens(bpe_json({"a"}, {}, R"("unk_token":"?",)"), "x"), "lacks both 'x' (U+0078)");
}

TEST(Bpe, KeepsMergesThatReachAcrossWords) {
  EXPECT_EQ(model_tokens(bpe_json({"a", "▁", "?"}, {"a ▁"}, R"("unk_token":"?",)"), "a▁a"), "a▁ a");
}

TEST(Unigram, FallsBackToBytes) {
  const std::string vocab = R"("vocab":[["?",0],["a",-1],["<0xC3>",0],["<0xA9>",0]]})";
  EXPECT_EQ(model_tokens(R"({"unk_id":0,"byte_fallback":true,)" + vocab, "éax"), "<0xC3> <0xA9> a ?");
  EXPECT_REFUSED(model_tokens('{' + vocab, "x"), "there is no unk_id");
}

TEST(TokenizerFile, IsRefusedWithThePlaceAndTheName) {
  const auto refusal = [](std::string TokenizerFile::* member, const std::string& json) {
    TokenizerFile file = word_piece_tokenizer();
    file.*member = json;
    return refusal_of([&] { file.load(); });
  };
  using File = TokenizerFile;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {refusal(&File::normalizer, R"({"type":"Nmt"})"),
       "tokenizer.json: normalizer.type: 'Nmt' is not supported"},
      {refusal(&File::normalizer, R"({"type":"NFC","fast":true})"), "the option 'fast' is not supported"},
      {refusal(&File::normalizer, R"({"type":"Precompiled","precompiled_charsmap":"AAAA"})"), "is damaged"},
      {refusal(&File::normalizer, R"({"type":"Replace","pattern":{"Regex":"("},"content":""})"),
       "normalizer.pattern.Regex: is not a regular expression"},
      {refusal(&File::pre_tokenizer, R"({"type":"Sequence","pretokenizers":[{"type":"UnicodeScripts"}]})"),
       "pre_tokenizer.pretokenizers[0].type: 'UnicodeScripts'"},
      {refusal(&File::post_processor, R"({"type":"Other"})"), "post_processor.type: 'Other'"},
      {refusal(&File::post_processor, R"({"type":"BertProcessing","cls":["a",99],"sep":["a",1]})"),
       "post_processor.cls[1]: there is no token with the id 99"},
      {refusal(&File::decoder, R"({"type":"CTC"})"), "decoder.type: 'CTC'"},
      {refusal(&File::added_tokens, R"([{"content":7}])"), "added_tokens[0].content: must be a string"},
      {refusal(&File::model, R"({"type":"WordLevel","vocab":{}})"), "model.type: 'WordLevel'"},
      {refusal(&File::model, bpe_json({"a"}, {}, R"("dropout":0.1,)")), "model.dropout: is not supported"},
      {refusal(&File::model, bpe_json({"a"}, {}, R"("end_of_word_suffix":"</w>",)")),
       "model.end_of_word_suffix"},
      {refusal(&File::model, bpe_json({"a"}, {"a b"})), "model.merges[0]: the vocabulary lacks 'b'"},
      {refusal(&File::model, R"({"vocab":{"a":0,"b":0},"merges":[]})"), "the id 0 is already that of 'a'"},
      {refusal(&File::model, R"({"vocab":{"a":2000000000},"merges":[]})"), "ids must be less than"}};
  for (const auto& [message, wanted] : cases) EXPECT_THAT(message, testing::HasSubstr(wanted));
}

}  // namespace
}  // namespace graft::test
