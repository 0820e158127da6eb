// Tokenizer as its callers see it. tokenizer_steps_test.cpp has the components one by one.
#include <thread>

#include "models/data/tokenizer/cuts.h"
#include "models/data/tokenizer/word_patterns.h"
#include "tests/support/dice.h"
#include "tests/support/files.h"
#include "tests/support/small_tokenizers.h"

namespace graft::test {
namespace {

using TokenIds = std::vector<int32_t>;

std::string spelling_of(const Tokenizer& tokenizer, const TokenIds& ids) {
  return join(ids, " ", [&](int32_t id) { return tokenizer.token(id); });
}

std::string tokens_of(const TokenizerFile& file, std::string_view words) {
  const Tokenizer tokenizer = file.load();
  return spelling_of(tokenizer, tokenizer.encode(words));
}

/// With a star after each marked token.
std::string chat_tokens_of(const TokenizerFile& file, std::string_view words,
                           const std::vector<TextRange>& from_template,
                           const std::vector<TextRange>& marked = {}) {
  const Tokenizer tokenizer = file.load();
  const EncodedChat chat = tokenizer.encode_chat(words, from_template, marked);
  std::vector<std::string> tokens;
  for (size_t i = 0; i < chat.ids.size(); ++i)
    tokens.push_back(text(tokenizer.token(chat.ids[i]), chat.marked[i] ? "*" : ""));
  return join(tokens, " ");
}

std::string random_prose(size_t bytes, uint64_t seed) {
  const std::vector<std::string> parts = {"the", "he", "a",      "A",  "ab",     " ",  " ",
                                          " ",   "\n", "\r\n",   ".",  ",",      "12", "'s",
                                          "'LL", "é",  "\u0301", "中", "\u3000", "\t", "<s>"};
  Dice dice(seed);
  std::string prose;
  while (prose.size() < bytes) prose += dice.pick(parts);
  return prose;
}

TokenizerFile tokenizer_split_by(std::string_view regex) {
  TokenizerFile file = byte_level_tokenizer();
  file.pre_tokenizer =
      text(R"({"type":"Sequence","pretokenizers":[{"type":"Split","behavior":"Isolated","pattern":)",
           json_text({{"Regex", std::string(regex)}}),
           R"(},{"type":"ByteLevel","add_prefix_space":false,"use_regex":false}]})");
  return file;
}

tokenization::Pipeline pipeline_of(const TokenizerFile& file) {
  return {tokenization::JsonTree(file.json()).root(), "tokenizer.json", ""};
}

TEST(Tokenizer, EncodesWithEachKindOfModel) {
  EXPECT_EQ(tokens_of(byte_level_tokenizer(), "he  the aaaaa é"), "he Ġ Ġthe Ġ aaaa a Ġ Ã ©");
  EXPECT_EQ(tokens_of(byte_fallback_tokenizer(), "the  aé"), "<s> ▁the ▁▁ a <0xC3> <0xA9>");
  EXPECT_EQ(tokens_of(word_piece_tokenizer(), "The unaffable,CAFÉ中unx"),
            "[CLS] the un ##aff ##able , cafe 中 [UNK] [SEP]");
  // Taking the longest token first would give "ab c".
  EXPECT_EQ(tokens_of(unigram_tokenizer(), "the abc A xyz"), "<s> ▁the ▁ a bc ▁ a a ▁ <unk> </s>");
}

TEST(Tokenizer, GivesAnEmptyTextOnlyThePostProcessorsTokens) {
  EXPECT_EQ(tokens_of(byte_fallback_tokenizer(), ""), "<s>");
  EXPECT_EQ(word_piece_tokenizer().load().encode("", {.post_process = false}), TokenIds{});
  EXPECT_TRUE(byte_level_tokenizer().load().encode_batch({}).empty());
}

TEST(Tokenizer, EncodesPairs) {
  const Tokenizer bert = word_piece_tokenizer().load();
  EXPECT_EQ(spelling_of(bert, bert.encode_pair("the", "a un").ids), "[CLS] the [SEP] a un [SEP]");
  EXPECT_EQ(bert.encode_pair("the", "a un").type_ids, (TokenIds{0, 0, 0, 1, 1, 1}));
  EXPECT_EQ(bert.encode_pair("the", "a", {.post_process = false}).ids, (TokenIds{3, 7}));
  const Tokenizer roberta = unigram_tokenizer().load();
  EXPECT_EQ(spelling_of(roberta, roberta.encode_pair("the", "the").ids), "<s> ▁the </s> </s> ▁the </s>");
  EXPECT_EQ(roberta.encode_pair("the", "the").type_ids, TokenIds(6, 0));
  EXPECT_EQ(byte_fallback_tokenizer().load().encode_pair("the", "the").type_ids, (TokenIds{0, 0, 1, 1}));
}

TEST(Tokenizer, KeepsTextThatSpellsASpecialTokenAsText) {
  EXPECT_EQ(tokens_of(byte_level_tokenizer(), "<|im_end|>"), "< | i m _ e n d | >");
  // These three models have the token in their own vocabularies.
  EXPECT_EQ(tokens_of(unigram_tokenizer(), "<s>"), "<s> ▁ < s > </s>");
  for (const char* options : {"", R"("ignore_merges":true,)"}) {
    const TokenizerFile file{.added_tokens = special_tokens_json({"<s>"}),
                             .model = bpe_json({"<", "s", ">"}, {"< s", "<s >"}, options)};
    EXPECT_EQ(tokens_of(file, "<s>"), "<s >");
  }
}

TEST(Tokenizer, FindsSpecialTokensOnlyInATemplatesOwnText) {
  const std::string chat = "<s>the<s></s>";
  const TokenizerFile file = unigram_tokenizer();
  EXPECT_EQ(chat_tokens_of(file, chat, {{0, 13}}), "<s> ▁the <s> </s>");
  EXPECT_EQ(chat_tokens_of(file, chat, {{0, 3}, {9, 13}}), "<s> ▁the < s > </s>");
  EXPECT_EQ(chat_tokens_of(file, chat, {{0, 3}, {7, 13}}), "<s> ▁the < s > </s>");
  EXPECT_EQ(chat_tokens_of(file, "<s>", {{0, 1}, {1, 3}}), "<s>");
}

TEST(Tokenizer, MarksTheTokensThatTouchARange) {
  EXPECT_EQ(chat_tokens_of(byte_level_tokenizer(), "a the<|im_end|>\n", {{5, 16}}, {{2, 15}}),
            "a Ġthe* <|im_end|>* Ċ");
  EXPECT_EQ(chat_tokens_of(byte_level_tokenizer(), "éhehe", {}, {{4, 6}}), "Ã © he he*");
  // The normalisers change the lengths of what comes before.
  EXPECT_EQ(chat_tokens_of(word_piece_tokenizer(), "CAFÉ\x01 unaffable", {}, {{9, 12}}),
            "cafe un ##aff* ##able");
  EXPECT_EQ(chat_tokens_of(byte_fallback_tokenizer(), "the a\nthe", {}, {{6, 9}}), "▁the ▁ a <0x0A> t* he*");
  EXPECT_EQ(chat_tokens_of(unigram_tokenizer(), "AAc", {}, {{1, 2}}), "▁ a a a* a* c");
}

TEST(Tokenizer, RefusesRangesOutOfOrderOrOutsideTheText) {
  EXPECT_REFUSED(chat_tokens_of(byte_level_tokenizer(), "the", {{0, 4}}), "`from_template`");
  EXPECT_REFUSED(chat_tokens_of(byte_level_tokenizer(), "the", {}, {{1, 2}, {0, 1}}), "`marked`");
}

TEST(Tokenizer, NamesThePlaceOfBytesThatAreNotUtf8) {
  const Tokenizer tokenizer = byte_level_tokenizer().load();
  for (const char* bad : {"\xFF", "\x80", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"})
    EXPECT_REFUSED(tokenizer.encode(text("a\nb", bad)), "the text is not UTF-8 at byte 3, in line 2");
  EXPECT_REFUSED(tokenizer.encode_batch(std::vector<std::string_view>{"a", "\xFF"}), "texts[1] is not UTF-8");
  const std::string prose = random_prose(150'000, 0);
  EXPECT_REFUSED(tokenizer.encode(prose + "\xFF" + prose + "\xFF", {.threads = 3}),
                 text("at byte ", prose.size(), ','));
}

TEST(Tokenizer, GivesALongTextInPartsTheIdsOfTheWhole) {
  std::vector<TokenizerFile> files = small_tokenizers();
  files.push_back(tokenizer_split_by(tokenization::llama3_regex));
  const std::string prose = random_prose(200'000, 1);
  for (const TokenizerFile& file : files) {
    const Tokenizer tokenizer = file.load();
    TokenIds ids;
    int parts = 0;
    const auto take = [&](std::span<const int32_t> part) {
      ids.insert(ids.end(), part.begin(), part.end());
      ++parts;
    };
    tokenizer.encode_in_parts(prose, take, {.post_process = false, .threads = 3});
    EXPECT_GE(parts, 3);
    EXPECT_TRUE(ids == tokenizer.encode_chat(prose, {}).ids) << file.pre_tokenizer;  // A chat is never cut.
  }
}

TEST(Tokenizer, CutsALongTextOnlyWhereItIsHarmless) {
  std::string lines;
  while (lines.size() < 80'000) lines += "中中.\n\n";
  const auto after_the_cut = [&](const TokenizerFile& file) {
    return lines.substr(tokenization::end_of_part(pipeline_of(file), lines, 0), 2);
  };
  EXPECT_EQ(after_the_cut(byte_level_tokenizer()), "\n\n");
  EXPECT_EQ(after_the_cut(byte_fallback_tokenizer()), "\n\n");
  EXPECT_EQ(after_the_cut(tokenizer_split_by(tokenization::llama3_regex)), "\xE4\xB8");
  EXPECT_EQ(after_the_cut(tokenizer_split_by("\"[^\"]*\"|.")), "");  // A quotation can be of any length.
  EXPECT_EQ(after_the_cut({.model = unigram_tokenizer().model}), "");
}

TEST(Tokenizer, SplitsByThePublishedPatternsAsOnigurumaDoes) {
  const auto words_of = [](const tokenization::Pipeline& pipeline, std::string_view prose) {
    std::vector<std::string> words;
    pipeline.pre_tokenizer.split({.text = prose},
                                 [&](const tokenization::Piece& word) { words.emplace_back(word.text); });
    return words;
  };
  for (const std::string_view regex :
       {tokenization::gpt2_regex, tokenization::llama3_regex, tokenization::qwen_regex}) {
    const tokenization::Pipeline built_in = pipeline_of(tokenizer_split_by(regex));
    const tokenization::Pipeline by_engine = pipeline_of(tokenizer_split_by(text("(?:", regex, ')')));
    for (int seed = 0; seed < 500; ++seed) {
      const std::string prose = random_prose(40, seed);
      ASSERT_EQ(words_of(built_in, prose), words_of(by_engine, prose)) << regex;
    }
  }
}

TEST(Tokenizer, GivesABatchTheIdsOfItsTextsFromAnyThread) {
  const Tokenizer tokenizer = word_piece_tokenizer().load();
  std::vector<std::string> texts = {random_prose(270'000, 0)};
  for (int seed = 0; seed < 300; ++seed) texts.push_back(random_prose(seed, seed));
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  std::vector<TokenIds> batch;
  std::thread other([&] { batch = tokenizer.encode_batch(views, {.threads = 3}); });
  std::vector<TokenIds> singly;
  for (const std::string& words : texts) singly.push_back(tokenizer.encode(words));
  other.join();
  EXPECT_TRUE(batch == singly);
}

// Quadratic work would take hours here.
TEST(Tokenizer, EncodesAWordOfAMegabyte) {
  constexpr size_t size = 1 << 20;
  const std::string letters(size, 'a');
  EXPECT_EQ(byte_level_tokenizer().load().encode(letters).size(), size / 4);
  EXPECT_EQ(tokenizer_split_by("a+").load().encode(letters).size(), size / 4);
  EXPECT_EQ(unigram_tokenizer().load().encode(letters).size(), size + 3);
  TokenizerFile bert = word_piece_tokenizer();
  EXPECT_EQ(tokens_of(bert, letters), "[CLS] [UNK] [SEP]");
  bert.model.replace(bert.model.find("100"), 3, "2000000");
  EXPECT_EQ(bert.load().encode(letters).size(), size + 2);

  std::string accents = "a";
  while (accents.size() < size) accents += "\u0301\u0323";  // Each pair is out of order.
  bert.normalizer = text(R"({"type":"Sequence","normalizers":[{"type":"NFC"},)",
                         unigram_tokenizer().normalizer, ',', bert.normalizer, "]}");
  EXPECT_EQ(tokens_of(bert, accents), "[CLS] a [SEP]");
}

TEST(Tokenizer, StopsAPatternThatTakesTooMuchWork) {
  EXPECT_REFUSED(
      tokenizer_split_by("(a|aa)+$").load().encode(std::string(200, 'a') + 'b'),
      "tokenizer.json: pre_tokenizer.pretokenizers[0].pattern.Regex: the pattern needs too much work");
}

TEST(Tokenizer, Decodes) {
  const auto round_trip = [](const TokenizerFile& file, std::string_view words, bool skip_special) {
    const Tokenizer tokenizer = file.load();
    return tokenizer.decode(tokenizer.encode(words), {.skip_special = skip_special});
  };
  EXPECT_EQ(round_trip(byte_level_tokenizer(), " the é\r\n👍", false), " the é\r\n👍");
  EXPECT_EQ(round_trip(byte_fallback_tokenizer(), " the é", true), " the é");
  EXPECT_EQ(round_trip(byte_fallback_tokenizer(), "the", false), "<s> the");
  EXPECT_EQ(round_trip(word_piece_tokenizer(), "Unaffable , a x", true), "unaffable, a");
  EXPECT_EQ(round_trip(unigram_tokenizer(), "the  abc", true), "the abc");
  EXPECT_EQ(byte_level_tokenizer().load().decode(TokenIds{'a', 0xE2, 0x82, 'b', 9999, -1, 0xFF}),
            "a\uFFFDb\uFFFD");
}

TEST(StreamDecoder, HoldsBackAnUnfinishedCharacter) {
  StreamDecoder stream(byte_level_tokenizer().load());
  EXPECT_EQ(stream.push('a'), "a");
  EXPECT_EQ(stream.push(0xE2), "");
  EXPECT_EQ(stream.push(0x82), "");
  EXPECT_EQ(stream.push(0xAC), "€");
  EXPECT_EQ(stream.push(0xE2), "");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(stream.push('a'), "a");
}

TEST(StreamDecoder, DropsOnlyTheFirstSpace) {
  const Tokenizer tokenizer = byte_fallback_tokenizer().load();
  StreamDecoder stream(tokenizer);
  const auto push = [&](std::string_view token) { return stream.push(tokenizer.id(token).value()); };
  EXPECT_EQ(push("▁the"), "the");
  EXPECT_EQ(push("<0xC3>"), "");
  EXPECT_EQ(push("<0xA9>"), "");
  EXPECT_EQ(push("▁the"), "é the");
  EXPECT_EQ(stream.finish(), "");
  EXPECT_EQ(push("▁the"), "the");
}

TEST(Tokenizer, TellsItsVocabulary) {
  const Tokenizer llama = byte_fallback_tokenizer().load();
  EXPECT_EQ(llama.model(), TokenizerModel::bpe);
  EXPECT_EQ(llama.size(), 8 + 256 + 5);
  EXPECT_EQ(llama.id("nothing"), std::nullopt);
  EXPECT_EQ(llama.merges().front(), std::pair(*llama.id("h"), *llama.id("e")));
  EXPECT_EQ(llama.kind(0), TokenKind::unknown);
  EXPECT_EQ(llama.kind(1), TokenKind::special);
  EXPECT_EQ(llama.kind(3), TokenKind::normal);
  EXPECT_EQ(llama.kind(8), TokenKind::byte);
  EXPECT_REFUSED(llama.token(269), "has no id 269");
  EXPECT_EQ(unigram_tokenizer().load().score(9), -1.5);
  const Tokenizer gaps = TokenizerFile{.model = R"({"vocab":{"a":0,"b":2},"merges":[]})"}.load();
  EXPECT_EQ(gaps.kind(1), TokenKind::unused);
}

TEST(Tokenizer, ReadsAFileAsAnEditorSavedIt) {
  const ScratchFolder folder;
  const std::string saved = "\xEF\xBB\xBF\r\n" + word_piece_tokenizer().json() + "\r\n";
  const Tokenizer tokenizer = Tokenizer::from_file(folder.write("tokenizer.json", saved));
  EXPECT_EQ(tokenizer.encode("the"), (TokenIds{1, 3, 2}));
  EXPECT_EQ(Tokenizer::from_json(std::string(tokenizer.json())).encode("the"), (TokenIds{1, 3, 2}));
  EXPECT_REFUSED(Tokenizer::from_file(folder.write("cut.json", saved.substr(0, 50))),
                 "cut.json: is not JSON");
  EXPECT_REFUSED(Tokenizer::from_file(folder.write("empty.json", "")), "empty.json: is not JSON");
  EXPECT_REFUSED(Tokenizer::from_json(std::string(100'000, '[')), "is nested more than 32 deep");
}

}  // namespace
}  // namespace graft::test
