#include "graft.h"
#include "tests/support/program.h"
#include "tests/support/small_chat_model.h"

namespace graft::test {
namespace {

class GenerateCommand : public CommandTest {
 protected:
  GenerateCommand() { write_random_chat_model(folder / "model"); }
  TrainedModel load() const { return TrainedModel(folder / "model", {.threads = 1}); }
};

TEST_F(GenerateCommand, PrintsThePromptAndWhatFollowsOrOnlyTheAnswer) {
  const TrainedModel trained = load();
  TextGenerator generator(trained);
  EXPECT_EQ(succeed("generate model --prompt Hi --tokens 9 --top-p 0.5 --seed 3").out,
            text("Hi", generator.complete("Hi", {.tokens = 9, .top_p = 0.5, .seed = 3}).text, '\n'));
  const std::vector<ChatMessage> chat{{.role = "system", .content = "Be"}, {.role = "user", .content = "Hi"}};
  EXPECT_EQ(succeed("generate model --chat --system Be --prompt Hi --tokens 9").out,
            generator.answer(chat, {.tokens = 9}).text + '\n');

  expect_refusal("generate model --prompt Hi --top-p 2", "must be at most 1");
  expect_refusal("generate model --chat --prompt-ids 1", "excludes", 2);
  std::filesystem::remove(folder / "model/chat_template.jinja");
  expect_refusal("generate model --chat --prompt Hi", "model: has no chat template");
}

TEST_F(GenerateCommand, AnswersEachLineOfAPipe) {
  const TrainedModel trained = load();
  Conversation conversation{TextGenerator(trained)};
  const std::vector<std::string> turns{"One", "Two", std::string(40, 'x')};
  std::string answers;
  for (const std::string& turn : turns) answers += conversation.say(turn, {.tokens = 4}).text + '\n';

  folder.write("turns.txt", "\xEF\xBB\xBF" + join(turns, "\r\n\r\n"));
  const std::vector<std::string> shell{"/bin/sh", "-c",
                                       R"("$0" generate model --chat --tokens 4 < turns.txt)", GRAFT_PROGRAM};
  const Outcome outcome = Program(folder, shell).wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, answers);
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("has forgotten the oldest turns"));
}

}  // namespace
}  // namespace graft::test
