#include <filesystem>

#include "framework/io/checkpoint.h"
#include "tests/support/program.h"
#include "tests/support/small_chat_model.h"

namespace graft::test {
namespace {

class TextCommands : public CommandTest {
 protected:
  TextCommands() {
    write_small_chat_model(folder);
    folder.write("pairs.csv", "q,a\nX,=1\nY,\"2,3\"\nZZZZZZZZZZZZ,4\n");
  }

  const std::string tuning = "train --init base --data pairs.csv --valid pairs.csv --text q --response a ";
};

TEST_F(TextCommands, TokenizePrintsEachRecordUncut) {
  folder.write("a.jsonl", R"({"prompt":"Q","completion":"A"})"
                          "\n"
                          R"({"text":""})");
  EXPECT_EQ(succeed("tokenize base --data a.jsonl").out, "[264,117,81,265,10,264,97,65,265,10]\n[]\n");
  EXPECT_EQ(succeed("tokenize base --data pairs.csv --text a").out, "[61,49]\n[50,44,51]\n[52]\n");
  folder.write("a.txt", std::string(100, 'X'));
  EXPECT_EQ(succeed("tokenize base --data a.txt").out, '[' + join(std::vector(100, 88), ",") + "]\n");
  expect_refusal("tokenize base --data a.txt --text q", "only a table or a .jsonl file");
  expect_refusal("tokenize base --data pairs.csv --response a", "--response needs the question's column");
}

TEST_F(TextCommands, TokenizeNeedsOnlyATokenizer) {
  std::filesystem::create_directory(folder / "bert");
  folder.write("a.tsv", "s\tt\nThe\ta\n");
  expect_refusal("tokenize bert --data a.tsv --text s", "bert: has no tokenizer.json");
  folder.write("bert/tokenizer.json", word_piece_tokenizer().json());
  EXPECT_EQ(succeed("tokenize bert --data a.tsv --text s --text t").out, "[1,3,2,7,2]\n");
}

TEST_F(TextCommands, ATsvOfOneColumnKeepsItsCommas) {
  folder.write("a.tsv", "text\nX,Y\nZ,\n");
  EXPECT_EQ(succeed("tokenize base --data a.tsv --text text").out, "[88,44,89]\n[90,44]\n");
}

TEST_F(TextCommands, AdaptersStayUnexportableAfterMoreTrainingFromAPartialStart) {
  succeed(tuning + "--lora 2 --partial-init --steps 1 --out first");
  succeed("train --init first/last.ckpt --data pairs.csv --valid pairs.csv --steps 1 --out second");
  expect_refusal("export second/last.ckpt --to adapter/ --adapter", "export the whole model");
}

TEST_F(TextCommands, ATunedCheckpointOpensAloneWithItsColumns) {
  succeed(tuning + "--steps 150 --batch 3 --lr 0.02 --valid-every 150 --out run");
  const std::string ids = succeed("tokenize base --data pairs.csv --text q --response a").out;
  std::filesystem::remove_all(folder / "base");
  EXPECT_EQ(Checkpoint(folder / "run/best.ckpt").version(), 3U);
  EXPECT_EQ(succeed("tokenize run/best.ckpt --data pairs.csv").out, ids);

  Settings scores = read_json_object(succeed("eval run/best.ckpt --data pairs.csv --json").out, "the output");
  EXPECT_EQ(scores["samples"], "9");
  EXPECT_EQ(scores["loss"], summary("run")["valid_loss"]);

  folder.write("new.csv", "q\nY\nX\n");
  EXPECT_EQ(succeed("predict run/best.ckpt --data new.csv").out, "prediction\n\"2,3\"\n'=1\n");
  EXPECT_THAT(succeed("predict run/best.ckpt --data new.csv --tokens 1").err,
              ::testing::HasSubstr("2 of 2 answers stop at --tokens 1"));
}

TEST_F(TextCommands, DropoutIsAFoldersOwnUnlessItIsGiven) {
  std::string config = read_file(folder / "base/config.json");
  folder.write("base/config.json", config.insert(1, R"("attention_dropout":0.25,)"));
  const auto dropout_of = [&](const std::string& command, const std::string& run) {
    succeed(text(command, " --steps 1 --out ", run));
    return ModelSettings::from_map(Checkpoint(folder / (run + "/last.ckpt")).metadata().model).dropout;
  };
  EXPECT_EQ(dropout_of(tuning, "own"), 0.25);
  EXPECT_EQ(dropout_of(tuning + "--dropout 0", "none"), 0);
  EXPECT_EQ(dropout_of(tuning + "--dropout 0.5", "given"), 0.5);
  EXPECT_EQ(dropout_of("train --init own/last.ckpt --data pairs.csv", "again"), 0);
}

TEST_F(TextCommands, APartialStartKeepsTheTokenizer) {
  EXPECT_THAT(succeed(tuning + "--partial-init --layers 2 --steps 1 --out run").err,
              ::testing::HasSubstr("missing, so they start afresh: model.layers.1."));
  EXPECT_EQ(succeed("tokenize run/last.ckpt --data pairs.csv").out,
            succeed("tokenize base --data pairs.csv --text q --response a").out);
}

TEST_F(TextCommands, AKilledRunResumesToTheSameBits) {
  const std::string command = tuning + "--lora 2 --steps 200 --batch 1 --save-every 7 --log-every 1 --out ";
  succeed(command + "whole");
  Program killed(folder, command + "broken");
  killed.run_until([&] { return std::ranges::count(read_file(folder / "broken/metrics.jsonl"), '\n') > 10; });
  killed.stop(SIGKILL);
  succeed(command + "broken --resume");
  for (const std::string run : {"whole", "broken"})
    succeed(text("export ", run, "/last.ckpt --to ", run, ".safetensors"));
  EXPECT_TRUE(read_file(folder / "whole.safetensors") == read_file(folder / "broken.safetensors"));

  folder.write("pairs.csv", "q,a\nX,=1\nY,\"2,3\"\nZZZZZZZZZZZZ,5\n");
  expect_refusal(command + "broken --resume", "the data has other samples");
}

TEST_F(TextCommands, ACheckpointOfFormat3OpensWhole) {
  folder.write("old.ckpt", read_file(GRAFT_FIXTURES "/chat-v3.ckpt"));
  Settings scores = read_json_object(succeed("eval old.ckpt --data pairs.csv --json").out, "the output");
  EXPECT_EQ(scores["samples"], "9");
  EXPECT_NEAR(std::stod(scores["loss"]),
              Checkpoint(folder / "old.ckpt").metadata().progress.best_validation.value(), 1e-4);
}

}  // namespace
}  // namespace graft::test
