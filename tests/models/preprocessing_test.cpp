#include "models/data/preprocessing.h"

#include <sstream>

#include "framework/io/checkpoint.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

Metadata through_a_checkpoint(const Metadata& metadata) {
  std::stringstream file;
  write_checkpoint(file, metadata, {});
  return Checkpoint(file, "run.ckpt").metadata();
}

std::optional<Preprocessing> decoded_from(const std::string& bytes) {
  return preprocessing_of(through_a_checkpoint({.preprocessing = EncodedPreprocessing{.bytes = bytes}}),
                          "run.ckpt");
}

TEST(StoredPreprocessing, ComesBackWithTheFormatThatItNeeds) {
  Preprocessing fitted{.columns = {{.name = "sold", .bounds = Bounds{.lowest = 1, .highest = 2}}}};
  const Metadata plain = through_a_checkpoint({.preprocessing = fitted});
  EXPECT_EQ(preprocessing_of(plain, "run.ckpt"), fitted);
  EXPECT_EQ(plain.preprocessing->format_version, 1U);

  fitted.columns[0].date_part = DatePart::month;
  const Metadata with_dates = through_a_checkpoint({.preprocessing = fitted});
  EXPECT_EQ(preprocessing_of(with_dates, "run.ckpt"), fitted);
  EXPECT_EQ(with_dates.preprocessing->format_version, 2U);

  EXPECT_EQ(preprocessing_of(through_a_checkpoint({}), "run.ckpt"), std::nullopt);
}

TEST(StoredPreprocessing, IsEncodedAsInTheFixtures) {
  for (const char* path : {GRAFT_FIXTURES "/every-field-v1.ckpt", GRAFT_FIXTURES "/sales-v2.ckpt",
                           GRAFT_FIXTURES "/photos-v3.ckpt", GRAFT_FIXTURES "/chat-v3.ckpt",
                           GRAFT_FIXTURES "/tickets-v3.ckpt"}) {
    const Metadata stored = Checkpoint(path).metadata();
    const EncodedPreprocessing again = preprocessing_of(stored, path).value();
    EXPECT_TRUE(again == *stored.preprocessing) << path;
  }
}

TEST(StoredPreprocessing, IsRefusedIfItsWriterWasWrong) {
  const std::string task_9 = "\x08\x09";  // Field 1, a number.
  EXPECT_REFUSED(decoded_from(task_9), "run.ckpt: its task is unknown");
  EXPECT_REFUSED(decoded_from(task_9.substr(0, 1)), "run.ckpt: damaged");

  const Preprocessing contradictory{.outputs = 3, .class_names = {"yes", "no"}};
  EXPECT_REFUSED(through_a_checkpoint({.preprocessing = contradictory}), "it has 2 names for 3 outputs");
  const Preprocessing escaping{.files = {{"../config.json", "{}"}}};
  EXPECT_REFUSED(through_a_checkpoint({.preprocessing = escaping}), "a file with the name '../config.json'");
}

}  // namespace
}  // namespace graft::test
