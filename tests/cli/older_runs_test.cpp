// Runs that an older Graft began go on with the command that began them.

#include <filesystem>

#include "framework/io/checkpoint.h"
#include "framework/io/save.h"
#include "models/train/job.h"
#include "models/train/resume.h"
#include "tests/support/array_files.h"
#include "tests/support/program.h"

namespace graft::test {
namespace {

class OlderRuns : public CommandTest {
 protected:
  OlderRuns() {
    // A GPT-2 folder of random weights. Its config.json names no dropout, which means 0.1.
    std::filesystem::copy(GRAFT_FIXTURES "/gpt2-start", folder / "gpt2");
    std::string ids;
    for (int32_t place = 0; place < 200; ++place) ids += raw_bytes<int32_t>({place % 5});
    folder.write("ids.npy", npy_file("<i4", "(200,)", ids));
  }

  Metadata metadata_of(const std::string& run) const {
    return Checkpoint(folder / run + "/last.ckpt").metadata();
  }

  const std::string training = "train --init gpt2 --data ids.npy --schedule constant ";
};

TEST_F(OlderRuns, ANewRunHasTheDropoutOfAGpt2Folder) {
  succeed(training + "--steps 1 --out own");
  succeed(training + "--steps 1 --dropout 0.1 --out same");
  succeed(training + "--steps 1 --dropout 0 --out none");
  EXPECT_EQ(summary("own").at("train_loss"), summary("same").at("train_loss"));
  EXPECT_NE(summary("own").at("train_loss"), summary("none").at("train_loss"));

  succeed(training + "--steps 2 --out own --resume");
  EXPECT_EQ(metadata_of("own").model.at("dropout"), "0.1");
  expect_refusal(training + "--steps 2 --dropout 0.1 --out none --resume", "dropout was not set");
}

// Graft 0.2.0 made the fixture with `--steps 3`, and ended with this loss after 6.
TEST_F(OlderRuns, ARunFromAGpt2FolderGoesOnWithoutDropout) {
  std::filesystem::create_directory(folder / "run");
  std::filesystem::copy(GRAFT_FIXTURES "/gpt2-0.2.0.ckpt", folder / "run/last.ckpt");
  EXPECT_THAT(succeed(training + "--steps 6 --out run --resume").err, testing::HasSubstr("after step 3"));
  EXPECT_FALSE(metadata_of("run").model.contains("dropout"));
  EXPECT_NEAR(std::stod(summary("run").at("valid_loss")), 1.7333694, 1e-6);
}

TEST_F(OlderRuns, ARunFromPartiallyStartedAdaptersNeedNotSaySo) {
  succeed(training + "--lora 1 --partial-init --steps 1 --out first");
  Job job({.data = {.source = folder / "ids.npy"},
           .recipe = {.steps = 1, .schedule = "constant"},
           .graph = {.threads = 1},
           .init = folder / "first/last.ckpt"});
  job.fit({.out = folder / "second"});
  Metadata older = metadata_of("second");
  ASSERT_EQ(older.training.erase(earlier_partial_start), 1U);
  save(training_tensors(job.model().graph()), folder / "second/last.ckpt", older);

  succeed("train --init first/last.ckpt --data ids.npy --schedule constant --steps 2 --out second --resume");
  expect_refusal("export second/last.ckpt --adapter --to adapters", "started afresh");
}

}  // namespace
}  // namespace graft::test
