#include <functional>
#include <string>
#include <vector>

#include <malloc.h>

#include "framework/base/text.h"
#include "models/data/detail/sources.h"
#include "models/data/open_data.h"
#include "tests/support/batches.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Cells = std::vector<std::string>;

Data trained_on(const std::string& contents, DataOptions options = {}) {
  options.valid_fraction = 0;
  options.target = "y";
  return open_table({"t.csv", contents}, options);
}

Data applied(const Data& trained, const std::string& contents, Purpose purpose = Purpose::predict) {
  return open_table({"new.csv", contents}, {.purpose = purpose, .preprocessing = trained.preprocessing});
}

std::vector<float> inputs_for(const Data& trained, const std::string& contents) {
  return whole_batch(*applied(trained, contents).all)["x"].floats;
}

/// The column "a" has the cells. "b" and "y" hold numbers.
std::string with_input(const Cells& cells) {
  std::string contents = "a,b,y\n";
  for (size_t row = 0; row < cells.size(); ++row)
    contents += text('"', cells[row], "\",", row % 2, ',', row % 3, ".5\n");
  return contents;
}

std::string with_target(const Cells& cells) {
  std::string contents = "a,y\n";
  for (size_t row = 0; row < cells.size(); ++row) contents += text(row % 2, ',', cells[row], '\n');
  return contents;
}

Cells cells_of(int count, const std::function<std::string(int)>& cell) {
  Cells cells;
  for (int row = 0; row < count; ++row) cells.push_back(cell(row));
  return cells;
}

bool reads_a(const Cells& cells) {
  return trained_on(with_input(cells)).preprocessing.columns[0].name == "a";
}

Cells categories_of(const Cells& cells) {
  return trained_on(with_input(cells)).preprocessing.columns[0].categories;
}

TEST(TableNumbers, ThatDifferOnlyByRoundingAreConstant) {
  EXPECT_FALSE(reads_a({"0.3", "0.30000001", "0.3"}));
  EXPECT_FALSE(reads_a({"1", "0.9999999999999999", "1.0000000000000002"}));
  EXPECT_FALSE(reads_a({"123456.7", "123456.703"}));
  EXPECT_FALSE(reads_a({"0", "5.5e-17", "0"}));
  EXPECT_FALSE(reads_a(cells_of(30, [](int row) { return text("0.3000000", 10 + row); })));
}

TEST(TableNumbers, ThatAreLargeOrTinyStillVary) {
  EXPECT_TRUE(reads_a({"1700000000", "1700000001"}));
  EXPECT_TRUE(reads_a(cells_of(30, [](int row) { return text("1700000000.", 10 + row); })));
  EXPECT_TRUE(reads_a({"1.6e-19", "3.2e-19"}));
  EXPECT_TRUE(reads_a({"0.3", "0.3001"}));
}

TEST(TableUnits, TwoInOneColumnAreRefusedByBothCells) {
  for (const Cells& pair :
       {Cells{"$500", "¥500"}, Cells{"5 €", "£7"}, Cells{"USD 5", "EUR 7"}, Cells{"500 kg", "500 lb"},
        Cells{"5mW", "5MW"}, Cells{"$5", "5%"}, Cells{"5", "7 kg"}}) {
    const std::string both = text("line 3, column 'a': '", pair[1], "' has");
    EXPECT_THAT(refusal_of([&] { trained_on(with_input(pair)); }),
                AllOf(HasSubstr(both), HasSubstr(text('\'', pair[0], "' on line 2"))));
  }
  EXPECT_REFUSED(trained_on(with_input({"3", "$5", "4", "€6"})), "'$5' on line 3");
  EXPECT_REFUSED(trained_on(with_target({"$5", "¥7"})), "'$5' on line 2");
  EXPECT_REFUSED(trained_on(with_input({"1", "2", "10²"})), "'10²' is not a number");
}

TEST(TableUnits, MustBeThoseOfTraining) {
  const Data dollars = trained_on("a,y\n$1,p\n3,q");
  EXPECT_THAT(inputs_for(dollars, "a\n$4\n2"), ElementsAre(2, 0));
  EXPECT_REFUSED(applied(dollars, "a\n4\n¥4"),
                 "'¥4' has the unit '¥', and the training data had the unit '$'");
  const Data kilos = trained_on("a,y\n1 kg,p\n3kg,q");
  EXPECT_THAT(inputs_for(kilos, "a\n4 kg\n0"), ElementsAre(2, -2));
  EXPECT_REFUSED(applied(kilos, "a\n4"), "'4' has no unit");
}

TEST(TableUnits, PercentSignsNeitherComeNorGo) {
  const Data signs = trained_on("a,y\n25%,p\n75%,q");
  EXPECT_THAT(inputs_for(signs, "a\n100%\n0"), ElementsAre(2, -2));
  EXPECT_REFUSED(applied(signs, "a\n0\n50"), "line 3, column 'a': '50' has no percent sign");
  EXPECT_REFUSED(applied(signs, "a\n0.5"), "'0.5' has no percent sign");
  EXPECT_REFUSED(applied(trained_on("a,y\n0.25,p\n0.75,q"), "a\n50%"), "'50%' has a percent sign");
}

TEST(TableCategories, KeepTheLetterCaseThatTrainingSaw) {
  EXPECT_THAT(trained_on(with_target({"mW", "MW", "kW"})).preprocessing.class_names,
              ElementsAre("kW", "MW", "mW"));
  const Data data = trained_on("a,y\nmW,p\nMW,q\nkW,p");
  EXPECT_THAT(data.notes, Contains(HasSubstr("'MW' and 'mW', which are read as two values")));
  EXPECT_THAT(inputs_for(data, "a\nmW\nMW\nKW\nmw"), ElementsAre(0, 0, 1, 0, 1, 0, 1, 0, 0, 0, 0, 0));
}

TEST(TableColumns, WhoseNamesDifferInCaseAreNotReadForEachOther) {
  const Data data = trained_on("mW,MW,y\n1,5,p\n2,3,q");
  EXPECT_REFUSED(applied(data, "MW\n4"), "reads both 'mW' and 'MW'");
}

TEST(TableCategories, IncludeNaAmongItsLikes) {
  const std::string regions = with_target({"EU", "NA", "AS", "", "NA"});
  const Data data = trained_on(regions);
  EXPECT_THAT(data.preprocessing.class_names, ElementsAre("AS", "EU", "NA"));
  EXPECT_THAT(whole_batch(*data.train)["y"].ints, ElementsAre(1, 2, 0, 2));
  EXPECT_THAT(whole_batch(*applied(data, "a,y\n1,NA", Purpose::evaluate).all)["y"].ints, ElementsAre(2));
  EXPECT_THAT(categories_of({"Fe", "Na", "K", "Cl", "NA"}), ElementsAre("K", "Cl", "Fe", "Na"));
  EXPECT_THAT(categories_of({"EMEA", "NA", "APAC"}), ElementsAre("APAC", "EMEA", "NA"));
  EXPECT_THAT(
      trained_on(with_target({"east", "NA", "west"}), {.categorical = {"y"}}).preprocessing.class_names,
      ElementsAre("east", "NA", "west"));
}

TEST(TableCategories, ThatWereLeftOutAsConstantMayBeNamedAgain) {
  const std::string contents = with_input({"1", "1", "1"});
  const Preprocessing fitted = trained_on(contents, {.categorical = {"a"}}).preprocessing;
  EXPECT_EQ(trained_on(contents, {.preprocessing = fitted, .categorical = {"a"}}).preprocessing, fitted);
}

TEST(TableNotes, QuoteWhatIsTakenForMissing) {
  EXPECT_THAT(trained_on(with_target({"YES", "NA", "NO", "?", "NO", "YES"})).notes,
              Contains(HasSubstr("left out: 2, the first on line 3; '?' and 'NA' are read as missing")));
  EXPECT_THAT(trained_on(with_input({"1", "-", "2"})).notes, Contains(HasSubstr("'-' is read as missing")));
  const Data text = trained_on(with_input({"east", "null", "west"}));
  EXPECT_THAT(text.notes, Contains(HasSubstr("'null' is read as missing")));
  EXPECT_THAT(applied(text, "a,b\nN/A,1").notes, ElementsAre(HasSubstr("'N/A' is read as missing")));
}

TEST(TableCategories, MayBeNumbersWithAnOpenEnd) {
  const Cells grades{"1", "2", "3+", "1"};
  EXPECT_THAT(trained_on(with_target(grades), {.task = Task::classify}).preprocessing.class_names,
              ElementsAre("1", "2", "3+"));
  EXPECT_THAT(categories_of(grades), ElementsAre("1", "2", "3+"));
}

TEST(TableCodes, AreLeftOutThoughSomeAreDigitsOnly) {
  Cells tickets = cells_of(40, [](int row) { return text(row % 4 == 0 ? "PC " : "", 17000 + 37 * row); });
  tickets[5] = "LINE";
  const Data data = trained_on(with_input(tickets));
  EXPECT_EQ(data.preprocessing.columns.size(), 1U);
  EXPECT_THAT(data.notes, Contains(AllOf(HasSubstr("'a' is left out"), HasSubstr("identifier"))));

  Cells salaries = cells_of(40, [](int row) { return text(17000 + 37 * row); });
  salaries[5] = "17O00";
  EXPECT_REFUSED(trained_on(with_input(salaries)), "'17O00' is not a number");
}

TEST(TableDates, BecomeCalendarFeaturesThatLaterDatesHaveToo) {
  const auto day = [](int row) { return text("2024-01-", 10 + row / 24); };
  const Data data = trained_on(with_input(cells_of(21 * 24, day)));
  EXPECT_THAT(data.preprocessing.input_dims, ElementsAre(1 + 7 + 1));
  EXPECT_THAT(applied(data, "a,b\n2025-06-03,1").notes, ElementsAre());
  // Both are Tuesdays, and the first is the last day of training.
  EXPECT_EQ(inputs_for(data, "a,b\n2024-01-30,1"), inputs_for(data, "a,b\n2025-06-03,1"));
  const std::vector<float> saturday = inputs_for(data, "a,b\n2025-06-07,1");
  EXPECT_THAT(std::vector(saturday.begin() + 1, saturday.end() - 1), ElementsAre(0, 0, 0, 0, 0, 1, 0));
}

TEST(TableDates, AreTheSameInEverySpelling) {
  const Data iso = trained_on(with_input({"2023-09-02", "2024-01-31", "", "2024-12-05"}));
  EXPECT_THAT(iso.preprocessing.input_dims, ElementsAre(2 + 3 + 1 + 3 + 1));
  for (const Cells& dates : std::vector<Cells>{
           {"2/9/2023", "31/1/2024", "NA", "5/12/2024"},
           {"09/02/23", "01/31/24", "", "12/05/24"},
           {"02.09.2023", "31.01.2024", "-", "05.12.2024"},
           {"02.09.23", "31.01.24", "", "05.12.24"},
           {"20230902", "20240131", "", "20241205"},
           {"2023/9/2", "2024.01.31", "NaT", "2024年12月5日"},
           {"2-Sep-23", "31JAN2024", "", "5th of December 2024"},
           {"Sept. 2, 2023", "Wednesday, January 31, 2024", "", "Thu Dec  5 00:00:00 UTC 2024"},
           {"2023-09-02T00:00:00.000Z", "1/31/2024 12:00 AM", "", "2024-12-05 00:00:00+01:00"}}) {
    EXPECT_EQ(trained_on(with_input(dates)).fingerprint, iso.fingerprint) << dates[0];
  }
  EXPECT_EQ(
      trained_on(with_input({"2024-01-31 21:30", "2024-01-31 12:05:09", "2024-01-31 08:00"})).fingerprint,
      trained_on(with_input({"Jan 31 2024 9:30pm", "31/1/2024 12:05:09 PM", "31 Jan 2024 at 8:00 a.m."}))
          .fingerprint);
  EXPECT_EQ(trained_on(with_input({"2024-01", "Feb 2024", "03/2024"})).fingerprint,
            trained_on(with_input({"2024-01-01", "2024-02-01", "2024-03-01"})).fingerprint);
}

TEST(TableDates, AreNotGuessed) {
  EXPECT_REFUSED(trained_on(with_input({"01/01/2024", "01/02/2024"})),
                 "line 3, column 'a': '01/02/2024' could be two dates");
  EXPECT_REFUSED(trained_on(with_input({"24/01/15", "24/01/20"})), "`date_order = dmy` or ymd");
  EXPECT_REFUSED(trained_on(with_input({"13/01/2024", "01/13/2024"})),
                 "'01/13/2024' is not a date in the order dmy");
  Cells days = cells_of(20, [](int row) { return text("2023-02-", 10 + row); });
  EXPECT_REFUSED(trained_on(with_input(days)), "'2023-02-29' is not a date;");

  const Data month_first = trained_on(with_input({"01/02/2024", "03/31/2024"}));
  EXPECT_EQ(inputs_for(month_first, "a,b\n02/03/2024,1"), inputs_for(month_first, "a,b\n2024-02-03,1"));
  EXPECT_REFUSED(applied(month_first, "a,b\n02/03/2024,1\n13/03/2024,1"), "which the training data had");
}

TEST(TableDates, AreNotSeenInNumbersOrVersions) {
  EXPECT_THAT(categories_of({"1.2.10", "1.3.11"}), ElementsAre("1.2.10", "1.3.11"));
  EXPECT_EQ(trained_on(with_input({"2024.5", "2023.5"})).preprocessing.columns[0].scaling.mean, 2024);
  EXPECT_EQ(trained_on(with_input({"20240131", "20240133"})).preprocessing.columns[0].scaling.mean, 20240132);
}

TEST(TableCategories, AreHeldAsIds) {
  constexpr int rows = 20'000;
  std::string contents = "a,b,y\n";
  for (int row = 0; row < rows; ++row) contents += text('a', row % 1000, ",b", row / 20, ',', row % 2, '\n');
  const auto allocated = [] { return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd); };
  const int64_t before = allocated();
  const Data data = trained_on(contents);
  EXPECT_THAT(data.preprocessing.input_dims, ElementsAre(2000));
  EXPECT_LT(allocated() - before, 100 * rows);
}

}  // namespace
}  // namespace graft::test
