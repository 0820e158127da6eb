#include <cmath>
#include <iterator>
#include <numeric>

#include "framework/base/text.h"
#include "models/families/model_file.h"
#include "tests/support/array_files.h"
#include "tests/support/dice.h"
#include "tests/support/program.h"

namespace graft::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class Commands : public CommandTest {
 protected:
  /// The kind follows from the size, and the price is 1000 + 100 * size.
  void write_table() const {
    std::string table = "size,kind,price\n";
    for (int size = 0; size < 40; ++size)
      table += text(size, size < 20 ? ",=small," : ",big,", 1000 + 100 * size, '\n');
    folder.write("table.csv", table);
  }

  void write_text() const { folder.write("text.txt", join(std::vector<std::string>(60, "abcdé"), " ")); }

  /// Dark images are class 0, and bright ones class 1.
  void write_images(const std::string& part, uint32_t count) const {
    Dice dice(count);
    std::vector<uint8_t> pixels;
    std::vector<uint8_t> labels;
    for (uint32_t image = 0; image < count; ++image) {
      labels.push_back(image % 2);
      for (int i = 0; i < 64; ++i) pixels.push_back(dice.below(100) + 150 * labels.back());
    }
    folder.write(part + "-images-idx3-ubyte", idx_file({count, 8, 8}, pixels));
    folder.write(part + "-labels-idx1-ubyte", idx_file({count}, labels));
  }

  Settings evaluation(const std::string& arguments) const {
    return read_json_object(succeed("eval --json " + arguments).out, "the output");
  }

  std::vector<std::byte> tensor(const std::string& file, const std::string& name, size_t count) const {
    std::vector<std::byte> bytes(count * sizeof(float));
    open_model_file(folder / file).tensors->read(name, bytes);
    return bytes;
  }
};

TEST_F(Commands, TrainsSpiralsIntoFreshFolders) {
  const Outcome first = succeed("train --data spirals");
  EXPECT_THAT(first.err, AllOf(HasSubstr("into runs/mlp-1"), HasSubstr("samples/s"), Not(HasSubstr("\r"))));
  EXPECT_GT(std::stod(summary("runs/mlp-1").at("valid_accuracy")), 0.98);
  EXPECT_EQ(summary("runs/mlp-1").at("ranks"), "1");
  EXPECT_THAT(read_file(folder / "runs/mlp-1/loss.svg"), HasSubstr("validation"));

  succeed("train --data spirals --steps 3 --log-every 1 --schedule constant --lr 0.25 --valid-fraction 0");
  EXPECT_THAT(read_file(folder / "runs/mlp-2/metrics.jsonl"),
              ::testing::MatchesRegex(R"((\{"step":[123],"epoch":1,"loss":[0-9.]+,"lr":0.25\}.){3})"));
  EXPECT_EQ(evaluation("runs/mlp-2/best.ckpt --data spirals").at("samples"), "2000");
  expect_refusal("train --data spirals --out runs/mlp-1", "runs/mlp-1: already holds a run");
  EXPECT_THAT(read_file(folder / "runs/mlp-1/confusion.svg"), HasSubstr("1 → 1"));
  succeed("train --data spirals --out runs/mlp-1 --steps 2 --valid-fraction 0 --overwrite");
  EXPECT_FALSE(std::filesystem::exists(folder / "runs/mlp-1/confusion.svg"));
  EXPECT_EQ(summary("runs/mlp-1").at("steps"), "2");
}

TEST_F(Commands, EvalRepeatsTheValidationOfImages) {
  write_images("train", 50);
  write_images("t10k", 21);
  EXPECT_THAT(succeed("train --data . --width 4 --steps 30 --batch 8 --augment --out run").err,
              HasSubstr("cnn: "));
  const Settings scores = evaluation("run/last.ckpt --data .");
  EXPECT_EQ(scores.at("loss"), summary("run").at("valid_loss"));
  EXPECT_EQ(scores.at("accuracy"), "1.0");
  const Outcome plain = succeed("eval run/last.ckpt --data . --batch 5");
  EXPECT_THAT(plain.out, HasSubstr("accuracy 1\nsamples  21\n"));
  EXPECT_THAT(plain.err, HasSubstr("t10k"));
}

TEST_F(Commands, EvalReportsOnEachClass) {
  std::string table = "size,kind\n";
  for (int row = 0; row < 20; ++row) table += text(row, ",小さいものの組です\n", 100 + row, ",big\n");
  folder.write("table.csv", table);
  succeed("train --data table.csv --target kind --hidden 16 --out run");
  EXPECT_THAT(read_file(folder / "run/confusion.svg"), HasSubstr(">小さいものの組です<"));

  folder.write("new.csv", "size,kind\n1,小さいものの組です\n110,小さいものの組です\n111,big\n2,big\n3,big\n");
  EXPECT_THAT(succeed("eval run/last.ckpt --data new.csv").out, ::testing::EndsWith(R"(
accuracy 0.4
samples  5
macro_f1 0.4

precision   recall       f1    count  class
   50.00%   33.33%   40.00%        3  big
   33.33%   50.00%   40.00%        2  小さいものの組です

    count  most confused       taken for
        2  big                 小さいものの組です
        1  小さいものの組です  big
)"));
  const Settings scores = evaluation("run/last.ckpt --data new.csv");
  EXPECT_THAT(scores.at("classes"), HasSubstr(R"({"class":"big",)"));
  EXPECT_THAT(scores.at("confused"), HasSubstr(R"("predicted":"big")"));
}

TEST_F(Commands, PredictsATablesLabelsAsText) {
  write_table();
  succeed("train --data table.csv --target kind --ignore price --hidden 16 --out run");
  folder.write("new.csv", "Size\n2\n37\n");
  EXPECT_THAT(succeed("predict run/last.ckpt --data new.csv").out,
              ::testing::MatchesRegex("prediction,probability\n\"?'=small\"?,[0-9.]+\nbig,[0-9.]+\n"));
  EXPECT_THAT(succeed("inspect run/last.ckpt").out, AllOf(HasSubstr("layers.0.weight  f32 [16, 1]"),
                                                          HasSubstr("Training state"), HasSubstr("adamw")));
}

TEST_F(Commands, ReportsARegressionInTheUsersUnits) {
  write_table();
  succeed("train --data table.csv --target price --hidden 16 --out run");
  std::istringstream predictions(
      succeed("predict run/last.ckpt --data table.csv").out.substr(sizeof("prediction")));
  double squares = 0;
  for (double size = 0, price = 0; predictions >> price; ++size)
    squares += std::pow(price - 1000 - 100 * size, 2);
  EXPECT_LT(squares / 40, 200 * 200);
  EXPECT_NEAR(std::stod(evaluation("run/last.ckpt --data table.csv").at("loss")), squares / 40,
              squares / 40 * 1e-3);
}

TEST_F(Commands, LanguageModelsLearnAndGenerateText) {
  write_text();
  for (const std::string model : {"gpt", "lstm --hidden 16", "gru --hidden 16"}) {
    succeed(
        "train --data text.txt --layers 1 --width 16 --context 8 --steps 100 --lr 0.02 --out run --overwrite "
        "--model " +
        model);
    EXPECT_EQ(succeed("generate run/last.ckpt --prompt cdé --tokens 10 --temperature 0").out,
              "cdé abcdé abc\n");
    const Settings scores = evaluation("run/last.ckpt --data text.txt --batch 7");
    EXPECT_EQ(scores.at("samples"), "358");  // Every character but the first, and no padding.
    EXPECT_EQ(scores.at("accuracy"), "1.0");
  }
  const std::string hot = "generate run/last.ckpt --temperature 9 --top-k 4 --seed ";
  EXPECT_EQ(succeed(hot + '1').out, succeed(hot + '1').out);
  EXPECT_NE(succeed(hot + '1').out, succeed(hot + '2').out);
  expect_refusal("generate run/last.ckpt --prompt abz", "'z'");
  expect_refusal("predict run/last.ckpt --data text.txt", "generate text with it");
}

TEST_F(Commands, FineTunesTokenIdsWithLoraAndExportsThemMerged) {
  folder.write("base.npy", npy_file("<i4", "(9,)", raw_bytes<int32_t>({0, 1, 2, 3, 4, 5, 6, 7, 8})));
  folder.write("own.npy", npy_file("<i4", "(9,)", raw_bytes<int32_t>({2, 1, 0, 2, 1, 0, 2, 1, 0})));
  const std::string train = "train --valid-fraction 0 --steps 20 --data ";
  succeed(train + "base.npy --layers 1 --width 8 --context 4 --out base");
  const Outcome tuning =
      succeed(train + "own.npy --init base/last.ckpt --lora 2 --context 3 --lr 0.05 --out tuned");
  EXPECT_THAT(tuning.err, AllOf(HasSubstr(" tokens/s, "), HasSubstr(" left")));
  succeed("export tuned/last.ckpt --to adapter/ --adapter");
  EXPECT_EQ(evaluation("base/last.ckpt --adapter adapter --data own.npy --context 3 --batch 1"),
            evaluation("tuned/last.ckpt --data own.npy --batch 1"));
  EXPECT_EQ(tensor("tuned/last.ckpt", "transformer.wte.weight", 72),
            tensor("base/last.ckpt", "transformer.wte.weight", 72));
  const double tuned = std::stod(evaluation("tuned/last.ckpt --data own.npy").at("loss"));
  EXPECT_LT(tuned, std::stod(evaluation("base/last.ckpt --data own.npy --context 3").at("loss")) - 0.01);

  succeed("export tuned/last.ckpt --to model.onnx");
  succeed("export tuned/last.ckpt --to exported/");
  succeed("inspect exported");
  expect_refusal("export tuned/last.ckpt --to exported", "already holds 'config.json'");
  const std::string onnx = read_file(folder / "model.onnx");
  EXPECT_THAT(onnx, ::testing::HasSubstr("transformer.h.0.attn.c_attn.weight"));
  EXPECT_THAT(onnx, ::testing::Not(::testing::HasSubstr("lora_a")));

  succeed("export tuned/last.ckpt --to model.safetensors");
  folder.write("config.json",
               R"({"vocab_size": 9, "n_layer": 1, "n_head": 4, "n_embd": 8, "n_positions": 4})");
  EXPECT_NEAR(std::stod(evaluation(". --data own.npy --context 3").at("loss")), tuned, 1e-5);
  EXPECT_THAT(succeed("generate . --prompt-ids 2,1 --tokens 2").out,
              ::testing::MatchesRegex("2,1,[0-8],[0-8]\n"));
  succeed(train + "own.npy --init model.safetensors --out again");
  expect_refusal("generate . --prompt hello", "--prompt-ids");
  expect_refusal("eval . --data own.npy --context 5", "positions for only 4");
}

TEST_F(Commands, FreezesATrunkUnderANewHead) {
  succeed("train --data spirals --hidden 4 --steps 5 --out base");
  folder.write("x.npy", npy_file("<f4", "(3, 2)", raw_bytes<float>({0, 1, 1, 0, 1, 1})));
  folder.write("y.npy", npy_file("<i4", "(3,)", raw_bytes<int32_t>({0, 1, 2})));
  const std::string tune =
      "train --data x.npy --labels y.npy --init base/best.ckpt --steps 5 --out tuned --freeze ";
  expect_refusal(tune + "layers.0.*", "y.npy: the label at index 2 is 2");
  expect_refusal(tune + "conv* --partial-init", "conv*");
  EXPECT_THAT(succeed(tune + "layers.0.* --partial-init").err, HasSubstr("start afresh: layers.1.weight"));
  EXPECT_EQ(tensor("tuned/last.ckpt", "layers.0.weight", 8), tensor("base/last.ckpt", "layers.0.weight", 8));
}

TEST_F(Commands, TakeALimitOnMemory) {
  succeed("train --data spirals --steps 2 --memory 64.5GiB --out run");
  for (const std::string command : {"train", "explain", "eval run/last.ckpt", "predict run/last.ckpt"})
    expect_refusal(command + " --data spirals --memory 1.5m", "M or more, and has 1.5 MB");
  for (const std::string size : {"0", "-1G", "G", "3X", "2i", "nan", "1e30"})
    expect_refusal("train --data spirals --memory=" + size, "must be a size such as 800M", 2);
}

TEST_F(Commands, RefusesFlagsThatContradictTheStartingModel) {
  write_table();
  succeed("train --data table.csv --target price --steps 2 --out base");
  const std::string tune = "train --data table.csv --init base/best.ckpt --steps 2 ";
  for (const char* flags : {"--target size", "--task classify", "--ignore size", "--categorical size"})
    expect_refusal(tune + flags, "--partial-init");
  expect_refusal(tune + "--ignore colour", "has no column 'colour'");
  succeed(tune + "--target Price --task regress --categorical kind");
  succeed(tune + "--target size --partial-init");

  write_text();
  succeed("train --data text.txt --layers 1 --width 8 --context 4 --steps 1 --out gpt");
  const std::string one_head = "train --data text.txt --init gpt/last.ckpt --steps 1 --heads 1";
  expect_refusal(one_head, "trained with 4 heads, not 1");
  succeed(one_head + " --partial-init");
}

TEST_F(Commands, KeepsItsStartingWeightsAndResumesOnlyFromThem) {
  const std::string train = "train --data spirals --hidden 4 --steps 2 ";
  succeed(train + "--out a");
  succeed(train + "--out b --seed 1");
  expect_refusal(train + "--init a/best.ckpt --out ./a/ --overwrite", "would delete it");
  succeed(train + "--init a/best.ckpt --out tuned");
  expect_refusal(train + "--out tuned --resume", "init was weights");
  expect_refusal(train + "--init b/best.ckpt --out tuned --resume", "init was weights");
  std::filesystem::rename(folder / "a", folder / "moved");
  succeed(train + "--init moved/best.ckpt --out tuned --resume");
}

TEST_F(Commands, FailsIfTheLastStepsDiverge) {
  expect_refusal("train --data spirals --optimizer sgd --lr 1e30 --steps 8 --out run",
                 "training has diverged");
  EXPECT_FALSE(std::filesystem::exists(folder / "run/best.ckpt"));
}

TEST_F(Commands, FailsIfTheLastStepsDivergeWithoutValidation) {
  expect_refusal("train --data spirals --optimizer sgd --lr 1e30 --steps 2 --valid-fraction 0 --out run",
                 "training has diverged");
  EXPECT_FALSE(std::filesystem::exists(folder / "run/best.ckpt"));
}

TEST_F(Commands, FailsIfBatchNormHidesTheDivergenceInTraining) {
  std::string pixels(size_t{4} * 8 * 8, 0);
  std::iota(pixels.begin(), pixels.end(), 0);
  folder.write("x.npy", npy_file("|u1", "(4, 1, 8, 8)", pixels));
  folder.write("y.npy", npy_file("<i4", "(4,)", raw_bytes<int32_t>({0, 1, 1, 0})));
  expect_refusal(
      "train --data x.npy --labels y.npy --model resnet20 --schedule constant --warmup 0 --lr 1000 "
      "--steps 2 --valid-fraction 0 --out run",
      "the loss after the last step, 2, is not finite");
}

TEST_F(Commands, RemembersWhichColumnsHadPercentSigns) {
  folder.write("rates.csv", "share,rate\n10%,2%\n50%,3%\n90%,7%\n");
  succeed("train --data rates.csv --target rate --valid-fraction 0 --steps 2 --out run");
  folder.write("input.csv", "share\n50\n");
  expect_refusal("predict run/last.ckpt --data input.csv", "column 'share': '50' has no percent sign");
  folder.write("target.csv", "share,rate\n50%,3\n");
  expect_refusal("eval run/last.ckpt --data target.csv", "column 'rate': '3' has no percent sign");
}

TEST_F(Commands, SavesTheDecimalMark) {
  folder.write("cars.tsv", "km\tprice\n36.222\t9\n1.500\t20\n80.100\t4\n");
  succeed("train --data cars.tsv --target price --decimal , --valid-fraction 0 --steps 2 --out run");
  EXPECT_EQ(evaluation("run/last.ckpt --data cars.tsv"),
            evaluation("run/last.ckpt --data cars.tsv --decimal ,"));
  folder.write("typo.tsv", "km\n36.222\n12.50\n");
  expect_refusal("predict run/last.ckpt --data typo.tsv", "line 2, column 'km': '36.222' could be");
  expect_refusal("predict run/last.ckpt --data typo.tsv", "'12.50' on line 3");
  succeed("predict run/last.ckpt --data typo.tsv --decimal .");
}

TEST_F(Commands, RefusesImagesWithTheirChannelsLast) {
  folder.write("x.npy", npy_file("|u1", "(2, 8, 8, 3)", std::string(384, 'a')));
  folder.write("y.npy", npy_file("<i4", "(2,)", raw_bytes<int32_t>({0, 1})));
  for (const std::string model : {"cnn", "resnet20"})
    expect_refusal("train --data x.npy --labels y.npy --valid-fraction 0 --model " + model,
                   "transpose them to NCHW");
}

TEST_F(Commands, ExplainsTheStep) {
  const std::string explain = "explain --data spirals --hidden 16 ";
  EXPECT_THAT(succeed(explain).out, AllOf(StartsWith("step: "), HasSubstr("layers.0.weight.grad[16,2]")));
  EXPECT_THAT(succeed(explain + "--profile").out, HasSubstr(" us "));
  EXPECT_THAT(succeed(explain + "--simulate 16").out, HasSubstr("simulated on 16 threads"));
  expect_refusal(explain + "--simulate 5000", "the number of threads");
  EXPECT_THAT(succeed(explain + "--dot").out, StartsWith("digraph"));
  const std::string code = succeed(explain + "--code").out;
  EXPECT_THAT(code, HasSubstr("layers.0.weight.m"));
  EXPECT_NE(succeed(explain + "--code fuse").out, code);
  expect_refusal(explain + "--code polish", "there is no pass 'polish'");
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(Commands, ExplainsWhichCandidatesEachKernelWasMadeOf) {
  const std::string explain = "explain --data spirals --hidden 16 --candidates ";
  EXPECT_THAT(succeed(explain).out,
              AllOf(StartsWith("step: "), HasSubstr("library call  linear(x)\n"), HasSubstr("  embeds ")));
  expect_refusal(explain + "--dot", "excludes", 2);
}

TEST_F(Commands, RefusesMalformedCommandLinesWithStatus2) {
  EXPECT_THAT(succeed("--version").out, StartsWith("graft 0."));
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"--batch 0", "--batch: must be a whole number from 1 up"},
      {"--seed -1", "--seed"},
      {"--epochs 1.5", "--epochs"},
      {"--hidden 8,x", "--hidden"},
      {"--model vgg", "resnet20"},
      {"--resume --overwrite", "excludes"},
      {"--speed 9", "--speed"}};
  for (const auto& [flags, words] : mistakes) expect_refusal("train --data spirals " + flags, words, 2);
  expect_refusal("", "Train a model", 2);
  expect_refusal("train", "--data is required", 2);
}

TEST_F(Commands, RefusesBadInputAndWritesNothing) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"--lr nan", "lr must be at least 0"},
      {"--min-lr 1", "cannot be above lr"},
      {"--momentum 2", "beta1"},
      {"--dropout 1", "dropout"},
      {"--optimizer sgd --beta2 0.9", "sgd has no beta2"},
      {"--model gpt", "which gpt cannot read; choose mlp"},
      {"--heads 2", "no setting 'heads'"},
      {"--augment", "no images"},
      {"--lora 2", "needs weights to start from"},
      {"--init none.ckpt", "none.ckpt"},
      {"--valid-fraction 1", "fraction"},
      {"--valid-fraction 0 --patience 1", "patience needs a validation set"},
      {"--freeze *", "nothing to train"}};
  for (const auto& [flags, words] : mistakes) expect_refusal("train --data spirals " + flags, words);
  expect_refusal("train --data none.csv", "none.csv: cannot open");
  EXPECT_TRUE(!std::filesystem::exists(folder / "runs") || std::filesystem::is_empty(folder / "runs"));

  expect_refusal("train --data spirals --optimizer sgd --lr 1e30 --out run", "training has diverged");
  expect_refusal("generate run/last.ckpt", "only gpt, lstm, gru and llama");
  expect_refusal("export run/last.ckpt --to model.bin", "must end in .gguf, .safetensors");
  expect_refusal("eval run --data spirals", "name its best.ckpt or last.ckpt");
}

TEST_F(Commands, PredictsTheSameFromACheckpointOfFormat1) {
  folder.write("new.csv", "size,kind\n3,=small\n30,big\n,other\n");
  std::filesystem::copy(GRAFT_FIXTURES "/prices-v1.ckpt", folder.path());
  std::istringstream rows(succeed("predict prices-v1.ckpt --data new.csv").out.substr(sizeof("prediction")));
  const std::vector<double> prices(std::istream_iterator<double>(rows), {});
  EXPECT_THAT(prices, ::testing::Pointwise(::testing::DoubleNear(0.01), {1304.617, 4001.672, 3232.018}));
}

}  // namespace
}  // namespace graft::test
