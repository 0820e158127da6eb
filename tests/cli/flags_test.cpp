#include "framework/base/option_text.h"
#include "models/data/open_data.h"
#include "tests/support/program.h"

namespace graft::test {
namespace {

class OptionsInMessages : public CommandTest {};

TEST_F(OptionsInMessages, AreMembersInTheLibraryAndFlagsInTheCommand) {
  // The column's name is just what the library calls the option.
  const std::string name = option_text("date_order", "dmy");
  const std::string table = folder.write("days.csv", name + ",y\n01/02/2024,0\n03/04/2024,1\n");
  const std::string cause =
      "column '`date_order = dmy`': '01/02/2024' could be two dates, and no other cell shows the order of "
      "day, "
      "month and year; give ";

  EXPECT_REFUSED(open_data({.source = table, .target = "y"}), cause + "`date_order = dmy` or mdy");
  expect_refusal("train --data days.csv --target y", cause + "--date-order dmy or mdy");
}

}  // namespace
}  // namespace graft::test
