#include <cmath>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "framework/base/text.h"
#include "framework/io/checkpoint.h"
#include "tests/support/array_files.h"
#include "tests/support/dice.h"
#include "tests/support/program.h"

namespace graft::test {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;

class UsersData : public CommandTest {
 protected:
  std::vector<double> predictions(const std::string& arguments) const {
    std::string rows = succeed("predict " + arguments).out;
    for (char& letter : rows) letter = letter == ',' ? ' ' : letter;
    std::istringstream numbers(rows.substr(rows.find('\n') + 1));
    return {std::istream_iterator<double>(numbers), {}};
  }

  /// Two inputs in units of 1e5 and 1e-2, and two outputs that follow them.
  std::vector<double> write_rows() const {
    Dice dice(1);
    std::vector<float> x;
    std::vector<double> y;
    for (int row = 0; row < 100; ++row) {
      const float large = dice.number();
      const float small = dice.number();
      x.insert(x.end(), {1e5F * (3 + large), 1e-2F * small});
      y.insert(y.end(), {1e4 * (5 + small), 1e-3 * large});
    }
    folder.write("x.npy", npy_file("<f4", "(100, 2)", raw_bytes(x)));
    folder.write("y.npy", npy_file("<f8", "(100, 2)", raw_bytes(y)));
    return y;
  }

  /// The fixture stands at step 4 of 9. Both sets of values are those of the Graft that wrote it.
  void expect_to_resume(const std::string& fixture, const std::string& data, const std::string& flags,
                        const std::vector<double>& before, const std::vector<double>& after) const {
    std::filesystem::create_directories(folder / "runs/mlp-1");
    folder.write("runs/mlp-1/last.ckpt", read_file(GRAFT_FIXTURES "/" + fixture));
    EXPECT_THAT(predictions("runs/mlp-1/last.ckpt --data " + data), Pointwise(DoubleNear(1e-5), before));
    const std::string recipe =
        " --hidden 3 --batch 2 --valid-fraction 0 --schedule constant --lr 0.05 --steps 9";
    EXPECT_THAT(succeed(text("train --resume --data ", data, ' ', flags, recipe)).err,
                HasSubstr("after step 4"));
    EXPECT_THAT(predictions("runs/mlp-1/last.ckpt --data " + data), Pointwise(DoubleNear(1e-4), after));
    EXPECT_EQ(Checkpoint(folder / "runs/mlp-1/last.ckpt").version(), 1U);
  }
};

TEST_F(UsersData, AColumnThatWasConstantButForRoundingDoesNotMoveAPrediction) {
  std::string table = "rate,size,y\n";
  for (int row = 0; row < 40; ++row)
    table += text(row % 3 == 0 ? "0.30000001," : "0.3,", row % 7, ',', 10 + row % 7, '\n');
  folder.write("t.csv", table);
  folder.write("new.csv", "rate,size\n0.4,3\n");
  succeed("train --data t.csv --target y --hidden 16 --steps 300 --lr 0.02 --out run");
  EXPECT_THAT(predictions("run/last.ckpt --data new.csv"), ElementsAre(DoubleNear(13, 0.5)));
}

TEST_F(UsersData, MayBeInAnotherEncoding) {
  folder.write("t.csv", "price;y\r\n5 \x80;caf\xe9\r\n9 \x80;th\xe9\r\n");
  const std::string train = "train --data t.csv --target y --valid-fraction 0 --steps 1 --out run";
  expect_refusal(train,
                 "line 2 is not UTF-8; save the file as UTF-8 text, or name its encoding, as in --encoding");
  expect_refusal(train + " --encoding klingon", "there is no encoding 'klingon'");
  expect_refusal(train + " --encoding ascii", "t.csv: line 2 is not ascii");
  succeed(train + " --encoding windows-1252");
  EXPECT_THAT(succeed("inspect run/last.ckpt").out, HasSubstr("café, thé"));
  folder.write("wide.csv", std::string("\xff\xfep\0r\0i\0c\0e\0\n\0"
                                       "7\0",
                                       16));
  expect_refusal("predict run/last.ckpt --data wide.csv", "--encoding utf-16");
  succeed("predict run/last.ckpt --data wide.csv --encoding utf-16");
}

TEST_F(UsersData, KeepTheOrderOfDayAndMonthThatWasGiven) {
  folder.write("t.csv", "day,y\n01/02/2024,1.5\n08/02/2024,2\n02/03/2024,7\n");
  const std::string train = "train --data t.csv --target y --valid-fraction 0 --steps 5 --out run";
  expect_refusal(train, "give --date-order dmy or mdy");
  succeed(train + " --date-order dmy");
  folder.write("iso.csv", "day\n2024-02-01\n2024-02-08\n2024-03-02\n");
  EXPECT_EQ(predictions("run/last.ckpt --data t.csv"), predictions("run/last.ckpt --data iso.csv"));
  succeed(train + " --date-order dmy --resume");
  EXPECT_EQ(Checkpoint(folder / "run/last.ckpt").version(), 2U);
}

TEST_F(UsersData, NpyRowsAreLearntInAnyUnits) {
  const std::vector<double> y = write_rows();
  const std::string data = " --data x.npy --labels y.npy";
  succeed("train --hidden 16 --steps 300 --lr 0.02 --out run" + data);
  const std::vector<double> predicted = predictions("run/last.ckpt --data x.npy");
  ASSERT_EQ(predicted.size(), y.size());
  double squares = 0;
  for (size_t i = 0; i < y.size(); ++i) {
    EXPECT_NEAR(predicted[i], y[i], i % 2 == 0 ? 1e3 : 1e-4);
    squares += std::pow(predicted[i] - y[i], 2);
  }
  const double error = squares / static_cast<double>(y.size());
  const Settings scores = read_json_object(succeed("eval --json run/last.ckpt" + data).out, "the output");
  EXPECT_NEAR(std::stod(scores.at("loss")), error, 1e-2 * error);
}

TEST_F(UsersData, ExportedWeightsTakeNpyRowsAsTheyAre) {
  write_rows();
  const std::string train = "train --data x.npy --labels y.npy --hidden 4 --steps 5 ";
  succeed(train + "--out run");
  succeed("export run/last.ckpt --to model.safetensors");
  succeed(train + "--init model.safetensors --lr 0 --out again");
  const std::vector<double> trained = predictions("run/last.ckpt --data x.npy");
  const std::vector<double> exported = predictions("again/last.ckpt --data x.npy");
  ASSERT_EQ(exported.size(), 200U);
  for (size_t i = 0; i < trained.size(); ++i) EXPECT_NEAR(exported[i], trained[i], i % 2 == 0 ? 0.1 : 1e-8);
}

TEST_F(UsersData, ATableOfFormat1IsReadAsItWasInTraining) {
  folder.write("sales.csv",
               "day,unit,region,rate,sold\n01/02/2024,mW,EU,0.3,10\n01/02/2024,MW,NA,0.30000001,12\n"
               "02/02/2024,kW,AS,0.3,15\n02/02/2024,mW,NA,0.3,11\n03/02/2024,MW,EU,0.30000001,14\n"
               "03/02/2024,kW,AS,0.3,16\n");
  expect_to_resume("sales-mid-run-v1.ckpt", "sales.csv", "--target sold",
                   {12.910679, 13.177401, 13.137465, 12.967727, 13.197482, 13.103461},
                   {11.928537, 12.92485, 12.914782, 12.044399, 12.807104, 13.002448});
}

TEST_F(UsersData, ATableOfFormat2KeepsItsDatesAndLetterCase) {
  folder.write("sales.ckpt", read_file(GRAFT_FIXTURES "/sales-v2.ckpt"));
  folder.write("new.csv", "day,unit,region\n01/02/2024,mW,EU\n01/02/2024,MW,NA\n03/02/2024,kW,AS\n");
  EXPECT_THAT(predictions("sales.ckpt --data new.csv"),
              Pointwise(DoubleNear(1e-5), {12.645049, 12.908069, 13.188636}));
}

TEST_F(UsersData, NpyRowsOfFormat1StayUnscaled) {
  folder.write("x.npy", npy_file("<f4", "(4, 2)", raw_bytes<float>({10, 0.5, 20, 0.25, 30, 1, 40, 0.75})));
  folder.write("y.npy", npy_file("<f4", "(4,)", raw_bytes<float>({1, 2, 4, 3})));
  expect_to_resume("rows-mid-run-v1.ckpt", "x.npy", "--labels y.npy",
                   {-0.013319939, 0.12463668, 0.30522826, 0.4431844},
                   {1.2336919, 2.4189036, 3.7027357, 4.887947});
}

}  // namespace
}  // namespace graft::test
