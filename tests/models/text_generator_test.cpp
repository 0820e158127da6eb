#include "graft.h"
#include "tests/support/files.h"
#include "tests/support/small_chat_model.h"

namespace graft::test {
namespace {

class GeneratingText : public ::testing::Test {
 protected:
  TrainedModel load(FolderTexts texts = {}) {
    const std::string path = folder / text("model", ++models);
    write_random_chat_model(path, std::move(texts));
    return TrainedModel(path, {.threads = 1});
  }

  const ScratchFolder folder;
  int models = 0;
};

TEST_F(GeneratingText, StreamsWholeCharactersThatContinueThePrompt) {
  for (const TokenizerFile& file : {byte_level_tokenizer(), byte_fallback_tokenizer()}) {
    const TrainedModel trained = load({{"tokenizer.json", file.json()}});
    const Tokenizer tokenizer = file.load();
    std::string streamed;
    const auto on_text = [&](std::string_view piece) {
      tokenizer.encode(piece);  // Throws unless it is UTF-8.
      streamed += piece;
      return true;
    };
    const GeneratedText result =
        TextGenerator(trained).complete("the", {.tokens = 40, .temperature = 3, .on_text = on_text});
    EXPECT_EQ(streamed, result.text);

    std::vector<int32_t> ids = tokenizer.encode("the");
    const GenerateOptions alike{.tokens = std::ssize(result.tokens), .temperature = 3};
    EXPECT_GT(alike.tokens, 20);
    EXPECT_EQ(result.tokens, Generator(trained.model()).generate(ids, alike));
    ids.insert(ids.end(), result.tokens.begin(), result.tokens.end());
    EXPECT_EQ("the" + result.text, tokenizer.decode(ids, {.skip_special = true}));
  }
}

TEST_F(GeneratingText, DoesNotRepeatTheBytesThatEndAPrompt) {
  const TrainedModel trained = load({{"tokenizer.json", byte_fallback_tokenizer().json()}});
  EXPECT_EQ(TextGenerator(trained).complete("the é", {.tokens = 0}).text, "");
}

TEST_F(GeneratingText, ContinuesAPromptThatTheTokenizerWouldClose) {
  FolderTexts files = small_chat_files();
  const TrainedModel plain = load(files);
  files["tokenizer.json"] = closing_tokenizer().json();
  const TrainedModel closing = load(files);
  const TextOptions greedy{.tokens = 9, .temperature = 0};
  EXPECT_EQ(TextGenerator(closing).complete("XY", greedy).tokens,
            TextGenerator(plain).complete("XY", greedy).tokens);
}

TEST_F(GeneratingText, StopsAtEachKindOfEndMark) {
  const TextOptions options{.tokens = 3000, .temperature = 100};
  const TrainedModel plain = load();
  const GeneratedText to_end_of_turn = TextGenerator(plain).answer("Hi", options);
  const Tokenizer tokenizer = byte_level_tokenizer().load();
  EXPECT_TRUE(to_end_of_turn.has_ended);
  EXPECT_EQ(to_end_of_turn.tokens.back(), tokenizer.id("<|im_end|>"));

  const std::vector<int32_t> first_two(to_end_of_turn.tokens.begin(), to_end_of_turn.tokens.begin() + 2);
  const int32_t mark = first_two.back();
  for (const FolderTexts& texts :
       {FolderTexts{{"generation_config.json", text(R"({"eos_token_id": [999, )", mark, "]}")}},
        FolderTexts{
            {"tokenizer_config.json", json_text({{"eos_token", std::string(tokenizer.token(mark))}})}}}) {
    const TrainedModel trained = load(texts);
    const GeneratedText answer = TextGenerator(trained).answer("Hi", options);
    EXPECT_EQ(answer.tokens, first_two);
    EXPECT_EQ(answer.text, tokenizer.decode(std::span(first_two).first(1)));
  }
}

TEST_F(GeneratingText, SamplesAsTheModelSuggestsUnlessToldOtherwise) {
  const TrainedModel plain = load();
  TextGenerator generator(plain);
  const std::string greedy = generator.answer("Hi", {.tokens = 9, .temperature = 0}).text;
  EXPECT_EQ(generator.answer("Hi", {.tokens = 9}).text, greedy);
  EXPECT_NE(generator.answer("Hi", {.tokens = 9, .seed = 1}).text, greedy);

  const TrainedModel suggesting =
      load({{"generation_config.json", R"({"do_sample": true, "temperature": 2.0, "top_p": 0.5})"}});
  TextGenerator sampling(suggesting);
  EXPECT_EQ(sampling.answer("Hi", {.tokens = 9}).text,
            generator.answer("Hi", {.tokens = 9, .temperature = 2, .top_p = 0.5}).text);
  EXPECT_EQ(sampling.answer("Hi", {.tokens = 9, .temperature = 0}).text, greedy);
}

TEST_F(GeneratingText, SeveralAtOnceAreAsEachAlone) {
  const TrainedModel trained = load();
  TextGenerator generator(trained);
  const std::vector<std::string> prompts{"Hi", "the the", "Q"};
  const TextOptions options{.tokens = 6, .temperature = 1, .batch = 2};
  const std::vector<GeneratedText> completed = generator.complete_all(prompts, options);
  const std::vector<GeneratedText> answered = generator.answer_all(prompts, options);
  for (size_t i = 0; i < prompts.size(); ++i) {
    EXPECT_EQ(completed.at(i).text, generator.complete(prompts[i], options).text);
    EXPECT_EQ(answered.at(i).tokens, generator.answer(prompts[i], options).tokens);
  }
  EXPECT_REFUSED(generator.complete_all(prompts, {.on_text = [](std::string_view) { return true; }}),
                 "on_text");
}

TEST_F(GeneratingText, AConversationAnswersAsItsWholeChatWouldAndForgetsTheOldestTurns) {
  const TrainedModel trained = load();
  TextGenerator afresh(trained);
  Conversation conversation(TextGenerator(trained), "Be");
  for (int turn = 0; turn < 12; ++turn) {
    const GeneratedText answer = conversation.say(text("Q", turn), {.tokens = 2});
    const std::span<const ChatMessage> chat = conversation.messages();
    EXPECT_EQ(answer.tokens, afresh.answer(chat.first(chat.size() - 1), {.tokens = 2}).tokens);
    EXPECT_EQ(chat.front().content, "Be");
    EXPECT_EQ(chat[1].role, "user");
  }
  const std::vector<ChatMessage> before = conversation.messages();
  EXPECT_LT(before.size(), 12);
  EXPECT_REFUSED(conversation.say(std::string(70, 'x')), "reads at most 64 tokens");
  EXPECT_EQ(conversation.messages(), before);
}

TEST_F(GeneratingText, ATemplateThatCannotBeReadStopsOnlyChats) {
  const TrainedModel trained = load({{"chat_template.jinja", "{% if %}"}});
  TextGenerator generator(trained);
  EXPECT_EQ(generator.complete(std::string(70, 'x'), {.tokens = 1}).unread, 6);
  EXPECT_REFUSED(generator.answer("Hi"), "chat_template.jinja");
  EXPECT_REFUSED(TextGenerator(load({{"generation_config.json", R"({"eos_token_id": "x"})"}})),
                 "generation_config.json: eos_token_id cannot be 'x'");
}

}  // namespace
}  // namespace graft::test
