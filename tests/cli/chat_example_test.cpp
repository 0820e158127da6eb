#include "tests/support/program.h"
#include "tests/support/small_chat_model.h"

namespace graft::test {
namespace {

TEST(ChatExample, AnswersAsTheCommandDoesFromItsCheckpoint) {
  const ScratchFolder folder;
  write_small_chat_model(folder);
  const std::string chat =
      R"({"messages":[{"role":"user","content":"Q"},{"role":"assistant","content":"A"}]})";
  folder.write("chats.jsonl", join(std::vector(20, chat), "\n"));

  const std::vector<std::string> words{GRAFT_CHAT_EXAMPLE, "base", "chats.jsonl", "run", "Q"};
  const Outcome example = Program(folder, words).wait();
  ASSERT_EQ(example.status, 0) << example.err;
  const Outcome command = Program(folder, "generate run/last.ckpt --chat --prompt Q").wait();
  ASSERT_EQ(command.status, 0) << command.err;
  EXPECT_THAT(example.out, ::testing::StartsWith("loss "));
  EXPECT_EQ(example.out.substr(example.out.find('\n') + 1), command.out);
}

}  // namespace
}  // namespace graft::test
