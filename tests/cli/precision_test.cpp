// --precision, in each command that takes it.

#include <numeric>
#include <string>
#include <vector>

#include "framework/cpu/narrow_instructions.h"
#include "framework/io/checkpoint.h"
#include "framework/schedule/machine.h"
#include "graft.h"
#include "tests/support/program.h"
#include "tests/support/small_chat_model.h"
#include "tests/support/tiny_encoders.h"

namespace graft::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class PrecisionFlag : public CommandTest {
 protected:
  PrecisionFlag() {
    // Just wide enough for its products to be worth quantising.
    const ModelSettings llama{
        .kind = "llama", .outputs = small_vocabulary, .layers = 1, .heads = 2, .width = 128, .context = 64};
    write_model_folder(folder / "base", llama, small_chat_files());
    std::string words;
    for (int number = 0; number < 20; ++number) words += text(number, " and ", number * number, ". ");
    folder.write("words.txt", words);
  }

  double loss_of(const std::string& model, const std::string& flags = "") const {
    const Outcome outcome = succeed(text("eval ", model, " --data words.txt --json ", flags));
    return std::stod(read_json_object(outcome.out, "eval").at("loss"));
  }

  std::string exported(const std::string& model) const {
    succeed(text("export ", model, " --to weights.safetensors"));
    return read_file(folder / "weights.safetensors");
  }

  const std::string tuning =
      "train --init base --lora 2 --data words.txt --valid words.txt --batch 2 --schedule constant ";
};

TEST_F(PrecisionFlag, IsRecordedButNotInherited) {
  EXPECT_THAT(succeed(tuning + "--steps 1 --precision int8 --out run").err, HasSubstr("1 thread, in int8\n"));
  EXPECT_EQ(summary("run").at("precision"), "int8");
  EXPECT_THAT(succeed("inspect run/last.ckpt").out, ContainsRegex("precision +int8"));

  const double in_int8 = loss_of("run/last.ckpt", "--precision int8");
  const double by_default = loss_of("run/last.ckpt");
  EXPECT_EQ(by_default, loss_of("run/last.ckpt", "--precision f32"));
  EXPECT_NE(in_int8, by_default);
  EXPECT_NEAR(in_int8, by_default, 0.02 * by_default);

  succeed("train --init run/last.ckpt --data words.txt --steps 1 --valid-fraction 0 --out next");
  EXPECT_EQ(summary("next").at("precision"), "f32");
}

TEST_F(PrecisionFlag, ARunResumesInItsOwn) {
  succeed(tuning + "--steps 3 --precision int8 --out whole");
  succeed(tuning + "--steps 1 --precision int8");
  expect_refusal(tuning + "--steps 2 --resume --precision f32", "precision was int8, and is now f32");
  succeed(tuning + "--steps 2 --resume --precision int8");
  succeed(tuning + "--steps 3 --resume");
  EXPECT_EQ(summary("runs/llama-1").at("precision"), "int8");
  EXPECT_TRUE(exported("runs/llama-1/last.ckpt") == exported("whole/last.ckpt"));
}

TEST_F(PrecisionFlag, ARunFromBeforeItWasRecordedIsInF32) {
  Job job({.data = {.source = "spirals"}, .recipe = {.steps = 1, .schedule = "constant"}});
  job.fit({.out = folder / "run"});
  Metadata older = Checkpoint(folder / "run/last.ckpt").metadata();
  ASSERT_EQ(older.training.erase("precision"), 1U);
  save(training_tensors(job.model().graph()), folder / "run/last.ckpt", older);

  const std::string resuming = "train --data spirals --schedule constant --steps 2 --out run --resume";
  expect_refusal(resuming + " --precision bf16", "precision was f32, and is now bf16");
  EXPECT_THAT(succeed(resuming).err, HasSubstr("after step 1"));
}

TEST_F(PrecisionFlag, LeavesTheFrozenWeightsAsTheyCame) {
  succeed(tuning + "--steps 1 --lr 0 --precision int8 --out narrow");
  succeed(tuning + "--steps 1 --lr 0 --out exact");
  EXPECT_TRUE(exported("narrow/last.ckpt") == exported("exact/last.ckpt"));
}

TEST_F(PrecisionFlag, GeneratesAndPredictsAsTheLibraryDoes) {
  const TrainedModel trained(folder / "base", {.threads = 1, .precision = Precision::int8});
  const std::string more = TextGenerator(trained).complete("Hi", {.tokens = 20, .seed = 3}).text;
  const Outcome outcome = succeed("generate base --prompt Hi --tokens 20 --seed 3 --precision int8");
  EXPECT_EQ(outcome.out, text("Hi", more, '\n'));
  EXPECT_EQ(outcome.err, "");

  folder.write("questions.csv", "question\nWhy?\n");
  EXPECT_THAT(succeed("predict base --data questions.csv --text question --tokens 2 --precision int8").out,
              ::testing::StartsWith("prediction\n"));
  for (const std::string precision : {"f32", "int8"}) {
    expect_refusal("predict base --data questions.csv --text question --memory 1M --precision " + precision,
                   "--memory");
  }
}

TEST_F(PrecisionFlag, EmbedsNearlyAsInF32) {
  ModelSettings bert = tiny_encoder("bert", 0, {{"normalize", true}, {"mlp_width", 256}});
  bert.layers = 1;
  bert.width = 128;
  write_encoder_export(folder / "encoder", *random_model(bert));
  folder.write("texts.csv", "text\nthe cafe\n");
  succeed("embed encoder --data texts.csv --to rows.npy --precision int8");

  std::vector<float> narrow(bert.width);
  read_npy(Blob::map_file(folder / "rows.npy")).read(0, narrow);
  const std::vector<float> exact = Embedder(folder / "encoder", {.threads = 1}).embed("the cafe");
  EXPECT_NE(narrow, exact);
  EXPECT_GT(std::inner_product(narrow.begin(), narrow.end(), exact.begin(), 0.0), 0.99);
}

TEST_F(PrecisionFlag, SaysOnceWhenItGainsLittle) {
  const std::string note = "note: --precision int8 is for frozen weights, as with --lora";
  const std::string training = "train --data spirals --schedule constant --out run --precision int8 ";
  const std::string said = succeed(training + "--steps 1").err;
  EXPECT_THAT(said, HasSubstr(note));
  EXPECT_EQ(said.find("note:"), said.rfind("note:"));
  EXPECT_THAT(succeed(training + "--steps 2 --resume").err, Not(HasSubstr("note:")));

  EXPECT_EQ(succeed("predict run/last.ckpt --data spirals --precision bf16").err,
            cpu::narrow_instructions().bf16
                ? ""
                : "note: this CPU has no fast bf16 instructions, so --precision bf16 multiplies in f32\n");
}

TEST_F(PrecisionFlag, IsSuggestedOnlyForALongRun) {
  const std::string frozen = "explain --data spirals --hidden 2304,2304 --freeze layers.1.* --code --steps ";
  EXPECT_EQ(succeed(frozen + "10").err, "");
  const bool has_avx2 = scheduler::this_machine(1, 1).vector_lanes >= 8;
  const bool suggests =
      succeed(frozen + "100000").err.starts_with("note: --precision int8 would be much faster");
  EXPECT_EQ(suggests, has_avx2);
}

TEST_F(PrecisionFlag, RefusesWhatItDoesNotKnow) {
  for (const char* command : {"train --data spirals", "explain --data spirals", "eval base --data words.txt",
                              "predict base --data words.txt", "embed base --data a --to b", "generate base"})
    expect_refusal(text(command, " --precision fp16"), "--precision: fp16 not in {f32,bf16,int8}", 2);
}

}  // namespace
}  // namespace graft::test
