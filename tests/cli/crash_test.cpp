#include <utility>

#include "framework/base/text.h"
#include "framework/io/checkpoint.h"
#include "framework/io/dims.h"
#include "tests/support/dice.h"
#include "tests/support/program.h"

namespace graft::test {
namespace {

using ::testing::HasSubstr;

class Crashes : public CommandTest {
 protected:
  /// The bytes of a checkpoint, but for the time that the run took.
  std::string contents(const std::string& file) const {
    Checkpoint checkpoint(folder / file);
    std::string all = text(checkpoint.metadata().progress.step);
    for (const TensorInfo& tensor : checkpoint.tensors()) {
      std::string bytes(checked_count(tensor.dims, file) * size_of(tensor.type), 0);
      checkpoint.read(tensor.name, std::as_writable_bytes(std::span(bytes)));
      all += tensor.name + bytes;
    }
    return all;
  }

  void expect_equal_runs(const std::string& run, const std::string& other) const {
    for (const std::string name : {"/last.ckpt", "/best.ckpt"})
      EXPECT_TRUE(contents(run + name) == contents(other + name)) << name;
    EXPECT_EQ(read_file(folder / run + "/metrics.jsonl"), read_file(folder / other + "/metrics.jsonl"));
    EXPECT_EQ(summary(run).at("train_loss"), summary(other).at("train_loss"));
  }

  bool exists(const std::string& file) const { return std::filesystem::exists(folder / file); }
};

TEST_F(Crashes, TwentyKillsChangeNoBit) {
  const std::string train =
      "train --data spirals --hidden 64,64 --dropout 0.2 --steps 4000 --log-every 7 --valid-every 90 ";
  succeed(train + "--out whole");

  const auto logged_bytes = [&] { return read_file(folder / "killed/metrics.jsonl").size(); };
  Dice dice(1);
  int kills_in_a_save = 0;
  for (int kill = 0; kill < 20; ++kill) {
    std::filesystem::remove(folder / "killed/last.ckpt.partial");
    Program program(folder, train + "--out killed --save-every 11 --resume");
    if (kill % 4 == 0) {
      ::usleep(dice.below(30'000));  // While it starts up.
    } else {
      const size_t goal = logged_bytes() + dice.between(1, 1500);
      program.run_until([&] { return logged_bytes() >= goal; });
      ::usleep(dice.below(500));
    }
    if (kill % 2 == 1) program.run_until([&] { return exists("killed/last.ckpt.partial"); });
    const Outcome outcome = program.stop(SIGKILL);
    ASSERT_EQ(outcome.status, -SIGKILL) << outcome.err;
    kills_in_a_save += exists("killed/last.ckpt.partial");
  }
  EXPECT_GT(kills_in_a_save, 0);
  EXPECT_THAT(succeed(train + "--out killed --resume").err, HasSubstr("Resuming killed after step"));
  expect_equal_runs("killed", "whole");
  EXPECT_THAT(succeed(train + "--out killed --resume").err, HasSubstr("already finished"));
}

TEST_F(Crashes, ASignalFinishesTheStepAndSaves) {
  const std::string train =
      "train --data spirals --hidden 8 --dropout 0.2 --schedule constant --valid-every 500 --steps ";
  int64_t reached = 0;
  for (const int signal : {SIGINT, SIGTERM}) {
    Program program(folder, train + "1000000000 --resume");
    program.run_until([&] { return !program.errors().empty(); });
    const Outcome outcome = program.stop(signal);
    EXPECT_EQ(outcome.status, 128 + signal);
    const int64_t step = Checkpoint(folder / "runs/mlp-1/last.ckpt").metadata().progress.step;
    EXPECT_GT(step, std::exchange(reached, step));
    EXPECT_THAT(outcome.err, HasSubstr(text("Stopped after step ", step)));
    EXPECT_THAT(outcome.err, HasSubstr("--resume --out runs/mlp-1"));
  }
  succeed(text(train, reached + 20, " --resume"));
  succeed(text(train, reached + 20, " --out whole"));
  expect_equal_runs("runs/mlp-1", "whole");
}

TEST_F(Crashes, ResumingSaysWhatDiffers) {
  folder.write("a.csv", "x,z,y\n1,1,a\n2,1,b\n3,2,a\n4,2,b\n");
  folder.write("b.csv", "x,z,y\n1,1,a\n2,1,b\n3,2,a\n5,2,b\n");
  const std::string train = "train --target y --out run --resume --steps ";
  succeed(train + "2 --data a.csv");
  expect_refusal(train + "2 --data b.csv", "the data has other samples");
  expect_refusal(train + "3 --data a.csv", "steps was 2, and is now 3");
  const std::string same = train + "2 --data a.csv ";
  expect_refusal(same + "--lr 0.5 --hidden 3",
                 "hidden was 256,128, and is now 3\n  lr was 0.002, and is now 0.5");
  expect_refusal(same + "--seed 4", "seed was 0, and is now 4");
  expect_refusal(same + "--valid-fraction 0.2", "valid_fraction was 0.1, and is now 0.2");
  expect_refusal(same + "--ignore z", "ignore was not set, and is now z");
  std::filesystem::rename(folder / "a.csv", folder / "moved.csv");
  succeed(train + "2 --data moved.csv --log-every 1");
}

TEST_F(Crashes, AFullDiskLeavesTheOldCheckpoint) {
  const std::string train = "train --data spirals --schedule constant --out run --resume --steps ";
  succeed(train + '2');
  const std::string before = read_file(folder / "run/last.ckpt");
  const Outcome outcome = Program(folder, train + '4', before.size() / 2).wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("run/last.ckpt: cannot write"));
  EXPECT_TRUE(read_file(folder / "run/last.ckpt") == before);
  EXPECT_FALSE(exists("run/last.ckpt.partial"));
  succeed(train + '4');
}

TEST_F(Crashes, EveryCommandRefusesADamagedCheckpoint) {
  const std::string train = "train --data spirals --hidden 8 --steps 2 ";
  succeed(train + "--out run");
  const std::string whole = read_file(folder / "run/last.ckpt");
  std::vector<std::string> damaged{whole, whole, whole.substr(0, whole.size() - 1),
                                   whole.substr(0, whole.size() / 2), ""};
  damaged[0][100] ^= 1;
  damaged[1][whole.size() - 6] ^= 1;  // In training state, which most commands do not load.
  for (const std::string& bytes : damaged) {
    folder.write("run/last.ckpt", bytes);
    for (const std::string& command : std::vector<std::string>{
             "eval --data spirals", "predict --data spirals", "generate", "inspect",
             "export --to a.safetensors", "explain --data spirals --init", train + "--init"})
      expect_refusal(command + " run/last.ckpt", "run/last.ckpt: ");
    expect_refusal(train + "--out run --resume", "run/last.ckpt: ");
    EXPECT_TRUE(read_file(folder / "run/last.ckpt") == bytes);
  }
}

}  // namespace
}  // namespace graft::test
