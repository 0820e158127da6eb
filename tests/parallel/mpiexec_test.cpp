// The real `graft train`, under mpiexec.
#include "framework/base/text.h"
#include "framework/io/checkpoint.h"
#include "framework/io/dims.h"
#include "tests/support/program.h"

namespace graft::test {
namespace {

bool says_once(std::string_view output, std::string_view words) {
  return output.find(words) != std::string_view::npos && output.find(words) == output.rfind(words);
}

using ::testing::HasSubstr;

class Mpiexec : public CommandTest {
 protected:
  Mpiexec() {
    ::setenv("HYDRA_IFACE", "lo", 1);
    ::setenv("UCX_TLS", "self,sm", 1);
  }

  /// Each rank runs `before` in a shell whose $0 is its rank, and then becomes `graft`.
  Program launch(int ranks, const std::string& command_line, const std::string& before = "true") const {
    std::vector<std::string> words{GRAFT_MPIEXEC};
    for (int rank = 0; rank < ranks; ++rank) {
      if (rank > 0) words.emplace_back(":");
      const std::string script = text(before, "; exec '", GRAFT_PROGRAM, "' ", command_line);
      words.insert(words.end(), {"-n", "1", "sh", "-c", script, text(rank)});
    }
    return {folder, words};
  }

  Outcome succeed_on(int ranks, const std::string& command_line) const {
    const Outcome outcome = launch(ranks, command_line).wait();
    EXPECT_EQ(outcome.status, 0) << command_line << '\n' << outcome.out << outcome.err;
    return outcome;
  }

  std::vector<double> losses(const std::string& run) const {
    std::istringstream lines(read_file(folder / run + "/metrics.jsonl"));
    std::vector<double> found;
    for (std::string line; std::getline(lines, line);)
      found.push_back(std::stod(read_json_object(line, run).at("loss")));
    found.push_back(std::stod(summary(run).at("valid_loss")));
    return found;
  }

  std::vector<float> weights(const std::string& run) const {
    Checkpoint file(folder / run + "/last.ckpt");
    std::vector<float> all;
    for (const TensorInfo& tensor : file.tensors()) {
      if (tensor.is_training_state) continue;
      const size_t start = all.size();
      all.resize(start + checked_count(tensor.dims, run));
      file.read(tensor.name, std::as_writable_bytes(std::span(all).subspan(start)));
    }
    return all;
  }

  void expect_alike(const std::string& run, const std::string& other) const {
    EXPECT_EQ(losses(run).size(), 21);
    EXPECT_THAT(losses(run), ::testing::Pointwise(::testing::DoubleNear(1e-5), losses(other))) << run;
    EXPECT_THAT(weights(run), ::testing::Pointwise(::testing::FloatNear(1e-5F), weights(other))) << run;
  }

  void expect_ranks_to_match_one_process(const std::string& model) const {
    const std::string train = "train --batch 7 --dropout 0.1 --steps 20 --log-every 1 " + model;
    succeed(train + " --out one");
    for (const int ranks : {2, 3}) {
      const std::string run = text("ranks", ranks);
      const Outcome outcome = succeed_on(ranks, text(train, " --out ", run));
      EXPECT_TRUE(says_once(outcome.out, "Trained for")) << outcome.out;
      EXPECT_TRUE(says_once(outcome.err, "Training for")) << outcome.err;
      EXPECT_EQ(summary(run).at("ranks"), text(ranks));
      expect_alike(run, "one");
    }
  }
};

TEST_F(Mpiexec, RanksMatchOneProcessOnMlp) { expect_ranks_to_match_one_process("--data spirals"); }

TEST_F(Mpiexec, RanksMatchOneProcessOnGpt) {
  std::string words;
  for (int number = 0; number < 300; ++number) words += text(number, " squared is ", number * number, ".\n");
  folder.write("squares.txt", words);
  expect_ranks_to_match_one_process("--data squares.txt --layers 2 --heads 2 --width 32 --context 16");
}

TEST_F(Mpiexec, ACheckpointResumesOnAnyNumberOfRanks) {
  const std::string train =
      "train --data spirals --batch 7 --dropout 0.1 --schedule constant --log-every 1 --resume --steps ";
  succeed(train + "20 --out whole");
  succeed_on(2, train + "7");
  EXPECT_THAT(succeed(train + "14").err, HasSubstr("after step 7"));
  EXPECT_THAT(succeed_on(3, train + "20").err, HasSubstr("after step 14"));
  expect_alike("runs/mlp-1", "whole");
}

// Without VNNI, int8 rounds the weights to fewer levels.
TEST_F(Mpiexec, RanksRoundAsTheOneWithFewestInstructions) {
  const std::string train =
      "train --data spirals --hidden 256,256 --freeze 'layers.1.*' --precision int8 --steps 1 --out ";
  const std::string limit = "export ONEDNN_MAX_CPU_ISA=AVX2";
  ASSERT_EQ(launch(2, train + "one_limited", "[ $0 = 0 ] || " + limit).wait().status, 0);
  ASSERT_EQ(launch(2, train + "both_limited", limit).wait().status, 0);
  EXPECT_THAT(losses("one_limited"),
              ::testing::Pointwise(::testing::DoubleNear(1e-6), losses("both_limited")));
}

TEST_F(Mpiexec, AKilledRankEndsTheJobAndLeavesAWholeCheckpoint) {
  for (const int victim : {0, 1}) {
    const std::string run = text("run", victim);
    const std::string train = text(
        "train --data spirals --schedule constant --save-every 1 --log-every 1 --out ", run, " --steps ");
    Program job = launch(2, train + "1000000000", "echo $$ > pid$0");
    job.run_until([&] { return read_file(folder / run + "/metrics.jsonl").size() > 500; });
    ASSERT_FALSE(job.has_ended()) << job.errors();
    ::kill(std::stoi(read_file(folder / text("pid", victim))), SIGKILL);
    const Outcome outcome = job.wait();
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr("signal 9"));
    const int64_t step = Checkpoint(folder / run + "/last.ckpt").metadata().progress.step;
    EXPECT_GT(step, 0);
    succeed(text(train, step + 2, " --resume"));
  }
}

TEST_F(Mpiexec, AnErrorOnOneRankEndsTheJobWithItsCause) {
  const auto expect_failure = [&](const std::string& command_line, const std::string& cause) {
    const Outcome outcome = launch(2, command_line).wait();
    EXPECT_NE(outcome.status, 0) << command_line;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  };
  folder.write("rank0.csv", "x,y\n1,a\n2,b\n3,a\n4,b\n");
  expect_failure("train --data rank$0.csv --target y --steps 2", "rank1.csv");
  expect_failure("train --data spirals --steps 2 --batch 1$0", "batch is 10 on rank 0 and 11 on rank 1");
  succeed("train --data spirals --steps 2 --out taken");
  expect_failure("train --data spirals --steps 2 --out taken", "already holds a run");
}

TEST_F(Mpiexec, ARanksScriptMayHoldOtherCommands) {
  succeed("train --data spirals --steps 1 --out early");
  const std::string script = text("graft() { '", GRAFT_PROGRAM, "' \"$@\"; }; set -e\n", R"(
    if [ $PMI_RANK = 0 ]; then graft eval early/last.ckpt --data spirals; fi
    graft train --data spirals --steps 2 --out together
    if [ $PMI_RANK = 0 ]; then graft eval together/last.ckpt --data spirals; fi
    graft train --data spirals --steps 2 --out alone$PMI_RANK)");
  const Outcome outcome = Program(folder, {GRAFT_MPIEXEC, "-n", "2", "sh", "-c", script}).wait();
  ASSERT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_EQ(summary("together").at("ranks"), "2");
  EXPECT_EQ(summary("alone0").at("ranks"), "1");
  EXPECT_EQ(summary("alone1").at("ranks"), "1");
}

TEST_F(Mpiexec, APlainRunDoesNotLoadMpi) {
  Program plain(
      folder, {"/bin/sh", "-c", text("LD_DEBUG=files '", GRAFT_PROGRAM, "' train --data spirals --steps 1")});
  const Outcome outcome = plain.wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("file=libgraft.so"));
  EXPECT_THAT(outcome.err, ::testing::Not(HasSubstr("libmpi")));
}

}  // namespace
}  // namespace graft::test
