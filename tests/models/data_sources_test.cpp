#include <cmath>

#include "framework/base/random.h"
#include "framework/base/text.h"
#include "models/data/detail/sources.h"
#include "models/data/open_data.h"
#include "models/data/predictions.h"
#include "models/data/token_windows.h"
#include "tests/support/array_files.h"
#include "tests/support/batches.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

DataOptions applying(const Data& trained, Purpose purpose, const std::string& source = "") {
  return {.source = source, .purpose = purpose, .preprocessing = trained.preprocessing};
}

TEST(OpenData, SpiralsAreTheSameForEverySeed) {
  const Data data = open_data({.source = "spirals", .seed = 4});
  EXPECT_EQ(data.train->size(), 1800);
  EXPECT_EQ(data.valid->size(), 200);
  EXPECT_EQ(whole_batch(*open_data(applying(data, Purpose::evaluate, "spirals")).all)["x"].floats,
            whole_batch(*open_data({.source = "spirals", .valid_fraction = 0, .seed = 5}).train)["x"].floats);
}

TEST(OpenData, NamesAWrongSourceOrOption) {
  const ScratchFolder folder;
  EXPECT_REFUSED(open_data({.source = folder / "none.csv"}), "none.csv: cannot open: No such file");
  EXPECT_REFUSED(open_data({.source = folder.write("a.xlsx", "")}), "data must be a .csv");
  EXPECT_REFUSED(open_data({.source = folder.path()}), "no IDX file named like train-images");
  EXPECT_REFUSED(open_data({.source = "spirals", .target = "y"}), "only a .csv or .tsv table has columns");
  EXPECT_REFUSED(open_data({.source = folder.write("a.CSV", "a,b\n1,2")}), "name the target");
  EXPECT_REFUSED(open_data(applying(open_data({.source = "spirals"}), Purpose::predict, folder / "a.CSV")),
                 "not trained on one");
}

TEST(IdxFolder, IsScaledByItsTrainingPart) {
  const ScratchFolder folder;
  folder.write("train-images-idx3-ubyte", idx_file({2, 1, 2}, {0, 200, 200, 0}));
  folder.write("train-labels-idx1-ubyte", idx_file({2}, {2, 0}));
  folder.write("t10k-images-idx3-ubyte", idx_file({1, 1, 2}, {100, 250}));
  folder.write("t10k-labels-idx1-ubyte", idx_file({1}, {1}));
  const Data data = open_data({.source = folder.path()});
  EXPECT_THAT(data.preprocessing.input_dims, ElementsAre(1, 1, 2));
  EXPECT_EQ(data.preprocessing.outputs, 3);
  EXPECT_THAT(whole_batch(*data.train)["x"].floats, ElementsAre(-1, 1, 1, -1));
  EXPECT_THAT(whole_batch(*data.valid)["x"].floats, ElementsAre(0, 1.5));
  EXPECT_THAT(whole_batch(*open_data(applying(data, Purpose::evaluate, folder.path())).all)["y"].ints,
              ElementsAre(1));

  folder.write("t10k-labels-idx1-ubyte", idx_file({1}, {0}));
  EXPECT_NE(open_data({.source = folder.path()}).fingerprint, data.fingerprint);
  folder.write("t10k-labels-idx1-ubyte", idx_file({1}, {3}));
  EXPECT_REFUSED(open_data({.source = folder.path()}),
                 "t10k-labels-idx1-ubyte: the label at index 0 is 3, outside 0 to 2");
  folder.write("t10k-labels-idx1-ubyte", idx_file({2}, {0, 0}));
  EXPECT_REFUSED(open_data({.source = folder.path()}), "has 2 labels for the 1 samples");
}

TEST(IdxFolder, HoldsOutAPartIfItHasNoValidationFiles) {
  const ScratchFolder folder;
  folder.write("train-images.idx3-ubyte", idx_file({2, 1, 1}, {10, 30}));
  folder.write("train-labels.idx1-ubyte", idx_file({2}, {0, 1}));
  const Data data = open_data({.source = folder.path(), .valid_fraction = 0.5});
  EXPECT_THAT(whole_batch(*data.train)["x"].floats, ElementsAre(0));
  EXPECT_EQ(data.valid->size(), 1);
}

Data npy_data(const std::string& x, const std::string& y,
              const DataOptions& options = {.valid_fraction = 0}) {
  return open_npy({"x.npy", x}, y.empty() ? std::nullopt : std::optional(Blob("y.npy", y)), options);
}

TEST(NpyData, IntegersClassifyAndFloatsRegress) {
  const std::string x = npy_file("<f8", "(2, 2)", raw_bytes<double>({1, 2, 3, 40}));
  const Data classes = npy_data(x, npy_file("<i8", "(2, 1)", raw_bytes<int64_t>({4, 0})));
  EXPECT_EQ(classes.preprocessing.task, Task::classify);
  EXPECT_THAT(classes.preprocessing.input_dims, ElementsAre(2));
  EXPECT_EQ(classes.preprocessing.outputs, 5);
  EXPECT_THAT(whole_batch(*classes.train)["x"].floats, ElementsAre(-1, -1, 1, 1));
  EXPECT_THAT(whole_batch(*classes.train)["y"].dims, ElementsAre(2));

  const Data values = npy_data(x, npy_file("<f4", "(2,)", raw_bytes<float>({0.5, 7})));
  EXPECT_EQ(values.preprocessing.task, Task::regress);
  EXPECT_THAT(whole_batch(*values.train)["y"].dims, ElementsAre(2, 1));
  EXPECT_EQ(npy_data(x, "", applying(values, Purpose::predict)).all->fields().size(), 1U);
}

TEST(NpyData, NamesWhatIsWrong) {
  const std::string x = npy_file("<f4", "(2,)", raw_bytes<float>({1, 2}));
  const std::string y = npy_file("|i1", "(2,)", raw_bytes<int8_t>({0, 1}));
  EXPECT_REFUSED(npy_data(x, ""), "needs a .npy file of labels");
  EXPECT_REFUSED(npy_data(x, npy_file("|i1", "(2,)", raw_bytes<int8_t>({0, -5}))),
                 "y.npy: the label at index 1 is -5");
  EXPECT_REFUSED(npy_data(npy_file("<f8", "(2,)", raw_bytes<double>({1, 1e300})), y),
                 "x.npy: sample 1 holds inf");
  EXPECT_REFUSED(npy_data(npy_file("<f4", "(0, 3)", ""), y), "x.npy: has no samples");
  EXPECT_REFUSED(npy_data(npy_file("|u1", "(1, 2)", "ab"), "", applying(npy_data(x, y), Purpose::predict)),
                 "samples of [2], and the model takes [1]");
}

TEST(NpyData, NotesTheScalingOfAModelOfIdxImages) {
  const Data trained{.preprocessing = {.input_dims = {1}, .outputs = 2, .pixel_scaling = {100, 50}}};
  const Data data =
      npy_data(npy_file("<f4", "(1,)", raw_bytes<float>({200})), "", applying(trained, Purpose::predict));
  EXPECT_THAT(whole_batch(*data.all)["x"].floats, ElementsAre(2));
  EXPECT_THAT(data.notes, ElementsAre(HasSubstr("mean 100, deviation 50")));
}

TEST(TokenData, IdsNeedNoVocabularyButMustFitTheModel) {
  const std::string ids = npy_file("<u2", "(3,)", raw_bytes<uint16_t>({5, 1, 300}));
  Data data = npy_data(ids, "");
  EXPECT_EQ(data.preprocessing,
            (Preprocessing{.task = Task::next_token, .input_dims = {64}, .outputs = 301}));
  data.preprocessing.outputs = 300;
  EXPECT_REFUSED(npy_data(ids, "", applying(data, Purpose::evaluate)),
                 "the token id at index 2 is 300, outside 0 to 299");
}

TEST(TextData, HoldsOutItsTail) {
  const auto open = [](const std::string& contents, const DataOptions& options) {
    return open_characters({"a.txt", contents}, options);
  };
  const Data data = open("abab\r\nabébé", {.valid_fraction = 0.3, .context = 3, .random_windows = false});
  EXPECT_THAT(data.preprocessing.vocabulary, ElementsAre("\n", "a", "b", "é"));
  EXPECT_THAT(whole_batch(*data.train)["y"].ints, ElementsAre(2, 1, 2, 0, 1, 2));
  EXPECT_THAT(whole_batch(*data.valid)["y"].ints, ElementsAre(2, 3, padding_target));
  EXPECT_THAT(whole_batch(*open("éb", applying(data, Purpose::evaluate)).all)["x"].ints,
              ElementsAre(3, 0, 0));
  EXPECT_REFUSED(open("a\nz", applying(data, Purpose::evaluate)),
                 "a.txt: line 2: the character 'z' (U+007A)");
  EXPECT_REFUSED(open("", {}), "a.txt: is too short");
}

constexpr const char* birds = "body_mass,site,kind\n1.5,east,gull\n3.5,west,tern\nNA,east,gull\n";

Data table(const std::string& contents,
           const DataOptions& options = {.valid_fraction = 0, .target = "kind"}) {
  return open_table({"t.csv", contents}, options);
}

TEST(TableData, EncodesNumbersTextAndGaps) {
  const Data data = table(birds);
  EXPECT_THAT(data.preprocessing.class_names, ElementsAre("gull", "tern"));
  EXPECT_THAT(whole_batch(*data.train)["x"].floats, ElementsAre(-1, 0, 1, 0, 1, 0, 0, 1, 0, 1, 1, 0));
  EXPECT_THAT(whole_batch(*data.train)["y"].ints, ElementsAre(0, 1, 0));
  EXPECT_THAT(data.notes, ElementsAre(HasSubstr("'tern' in only one row"), HasSubstr("has no number in 1 of"),
                                      HasSubstr("'site' is text with 2 values")));
}

TEST(TableData, IsTheSameHoweverItWasSaved) {
  for (const char* saved : {
           "\xEF\xBB\xBF"
           "Body Mass;SITE;Kind\r\n1,5;east;gull\r\n3,5;west;tern\r\n;east;gull",
           "kind\tsite\tbody_mass\ngull\teast\t1.5\n\n \ntern\twest\t3.5\ngull\teast\t-\n\t\t\n",
           "Kind,,\nExported,2024-01-02,\n\nbody_mass,site,kind\n\"1,5\",east,gull\n\"3,5\",west,tern\nn/"
           "a,east,gull\n",
           "sep=|\n\"body_mass\" | site | kind |\n1.5 | east | gull |\n3.5 | west | tern |\n | east. | gull "
           "|\n",
           ",body_mass,site,kind\n0,1.5,east,gull\n1,3.5,west,tern\n2,9,north,\n3,,east,gull\n",
       }) {
    EXPECT_EQ(table(saved).fingerprint, table(birds).fingerprint) << saved;
  }
  EXPECT_NE(table(text(birds, "2.5,east,gull")).fingerprint, table(birds).fingerprint);
}

TEST(TableData, NamesTheLineColumnAndCause) {
  EXPECT_REFUSED(table(text(birds, "heavy,east,gull")),
                 "t.csv: line 5, column 'body_mass': 'heavy' is not a number");
  EXPECT_REFUSED(table(text(birds, "1,5,east,gull")), "line 5 has 4 cells, and the header on line 1 has 3");
  EXPECT_REFUSED(table(text(birds, "1,ea")), "line 5 has 2 cells");
  EXPECT_REFUSED(table(text(birds, "1,\"east,gull\n2,west,tern")), "line 5: a quote is never closed");
  EXPECT_REFUSED(table("kind,n\na,1\nb,2\nTotal,3"),
                 "line 4, column 'kind': 'Total' looks like a row of totals");
  EXPECT_REFUSED(table("a;b\n1;2"), "has no column 'kind'; line 1 has 'a', 'b'");
  EXPECT_REFUSED(table("a,a,kind\n1,2,x"), "two columns are named 'a'");
  EXPECT_REFUSED(table("a,kind\n1,x\n2,x"), "is the only class");
  EXPECT_REFUSED(table("a,kind\n1e300,x\n-1e300,y"), "too large");
  EXPECT_REFUSED(table("a,kind\n"), "has no rows");
  EXPECT_REFUSED(table("\n"), "is empty");
}

TEST(TableData, DoesNotGuessBetweenAFractionAndThousands) {
  const auto mean_of = [](const std::string& contents, std::optional<char> decimal = {}) {
    return table(contents, {.valid_fraction = 0, .target = "kind", .decimal = decimal})
        .preprocessing.columns[0]
        .scaling.mean;
  };
  EXPECT_REFUSED(mean_of("a;kind\n1,250;x\n1,750;y"),
                 "line 2, column 'a': '1,250' could be a fraction or thousands");
  EXPECT_EQ(mean_of("a;kind\n1,250;x\n1,750;y", '.'), 1500);
  EXPECT_EQ(mean_of("a;b;kind\n1.250;0,5;x\n1.750;1;y"), 1500);
  EXPECT_EQ(mean_of("a;kind\n1,250;x\n1,75;y"), 1.5);
  EXPECT_EQ(mean_of("a,kind\n1.250,x\n1.750,y"), 1.5);
}

TEST(TableData, FitsScalingOnTheTrainingPartAlone) {
  const Data data = table("a,kind\n1,10\n20,300\n400,5000", {.valid_fraction = 0.3, .target = "kind"});
  EXPECT_EQ(data.preprocessing.task, Task::regress);
  EXPECT_THAT(whole_batch(*data.train)["x"].floats, ElementsAre(-1, 1));
  EXPECT_THAT(whole_batch(*data.train)["y"].floats, ElementsAre(-1, 1));
}

TEST(TableData, ClassifiesNumbersIfBinaryOrAsked) {
  EXPECT_THAT(table("a,kind\n1,1\n2,0\n3,1.0\n4,1").preprocessing.class_names, ElementsAre("0", "1"));
  const DataOptions classify{.valid_fraction = 0, .task = Task::classify, .target = "kind"};
  EXPECT_THAT(table("a,kind\n1,10\n2,9", classify).preprocessing.class_names, ElementsAre("9", "10"));
  EXPECT_REFUSED(table("a,kind\n1,10\n2,9\n3,ten"), "'ten' is not a number");
}

TEST(TableData, LeavesOutIdentifiersAndSaysSo) {
  std::string contents = "name,code,secret,kind\n";
  for (int row = 0; row < 30; ++row) contents += text("bird ", row, ',', row % 3, ",5,", row % 2, '\n');
  const Data data = table(contents, {.target = "kind", .ignore = {"Secret"}, .categorical = {"code"}});
  EXPECT_THAT(data.preprocessing.columns, ElementsAre(Column{"code", {"0", "1", "2"}}));
  EXPECT_THAT(data.notes, Contains(HasSubstr("column 'name' is left out")));
}

TEST(TableData, LeavesOutConstantColumns) {
  const Data data = table("a,year,site,tick,kind\n1,2023,east,1,x\n3,2023,east,,y");
  EXPECT_THAT(data.preprocessing.columns, ElementsAre(Column{"a", {}, {2, 1}}, Column{"tick", {"1"}}));
  EXPECT_THAT(data.notes, Contains(HasSubstr("'year' is left out: it has the same value")));
}

TEST(TableData, RefusesAMixOfPercentagesAndPlainNumbers) {
  EXPECT_REFUSED(table("a,kind\n50%,x\n50,y"),
                 "line 3, column 'a': '50' has no percent sign, and '50%' on line 2");
  EXPECT_THAT(table("a,kind\n50%,x\n0,y").notes, Contains(HasSubstr("divided by 100")));
}

TEST(TableData, NotesRowIdsAndNumbersThatAreFilledIn) {
  const Data trained = table("id,kind\n1,x\n2,x\n3,\n4,y\n5,y\n6,y");
  EXPECT_THAT(trained.notes, Contains(HasSubstr("`ignore`")));
  EXPECT_THAT(table("id\n1\nNA", applying(trained, Purpose::predict)).notes,
              ElementsAre(HasSubstr("line 3, column 'id': 'NA' is a missing number")));
}

TEST(TableData, MatchesColumnsByNameToPredict) {
  const Data trained = table(birds);
  const Data fresh =
      table("Site,remark,BODY MASS\nnorth,x,4.5\nWest,y,2.5", applying(trained, Purpose::predict));
  EXPECT_THAT(whole_batch(*fresh.all)["x"].floats, ElementsAre(2, 0, 0, 0, 0, 0, 0, 1));
  EXPECT_THAT(fresh.notes,
              ElementsAre(HasSubstr("line 2, column 'Site': 'north' is not a value that the model knows")));
  EXPECT_REFUSED(table("site\neast", applying(trained, Purpose::predict)), "has no column 'body_mass'");
  EXPECT_REFUSED(table("site,body_mass\neast,1", applying(trained, Purpose::evaluate)),
                 "has no column 'kind'");
  EXPECT_REFUSED(table(text(birds, "1,east,owl"), applying(trained, Purpose::evaluate)),
                 "'owl' is not one of the model's classes");
}

TEST(TableData, ChangedBytesGiveDataOrAnErrorThatNamesTheFile) {
  constexpr std::string_view alphabet = ",;\t\"\n .-1e%\xC3";
  for (uint64_t trial = 0; trial < 2000; ++trial) {
    std::string changed = birds;
    for (uint64_t draw = 0; draw < 8; draw += 2) {
      changed[random_bits(trial, draw) % changed.size()] =
          alphabet[random_bits(trial, draw + 1) % alphabet.size()];
    }
    const std::string refusal = refusal_of([&] { whole_batch(*table(changed).train); });
    EXPECT_TRUE(refusal.empty() || refusal.starts_with("t.csv: ")) << refusal;
  }
}

TEST(Predictions, AreInTheUsersLabelsAndUnits) {
  const Preprocessing classes{.outputs = 2, .class_names = {"gull", "=tern"}};
  EXPECT_EQ(prediction_header(classes) + prediction_rows(classes, std::vector<float>{3, 3, -900, 900}),
            "prediction,probability\ngull,0.5\n'=tern,1\n");
  const Preprocessing values{.task = Task::regress, .outputs = 1, .target_scaling = {100, 10}};
  EXPECT_EQ(prediction_header(values) + prediction_rows(values, std::vector<float>{-0.25}),
            "prediction\n97.5\n");
  const Preprocessing times{.task = Task::regress, .outputs = 1, .target_scaling = {1.7e9, 10}};
  EXPECT_EQ(prediction_rows(times, std::vector<float>{0, 1.25}), "1700000000\n1700000012.5\n");
  EXPECT_REFUSED(prediction_rows(values, std::vector<float>{NAN}), "not finite");
}

}  // namespace
}  // namespace graft::test
