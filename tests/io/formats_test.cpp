#include <cmath>

#include "framework/base/text.h"
#include "framework/io/csv.h"
#include "framework/io/event_log.h"
#include "framework/io/idx.h"
#include "framework/io/json.h"
#include "framework/io/loss_curve.h"
#include "framework/io/npy.h"
#include "framework/io/records.h"
#include "framework/io/safetensors.h"
#include "framework/io/unicode.h"
#include "models/data/tables/written_number.h"
#include "tests/support/array_files.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::Not;

template <class Number = float>
std::vector<Number> values_of(const Array& array) {
  std::vector<Number> values(array.count());
  array.read(0, values);
  return values;
}

Array npy(const std::string& bytes) { return read_npy({"a.npy", bytes}); }
Array idx(const std::string& bytes) { return read_idx({"a.idx", bytes}); }
Safetensors safetensors(const std::string& bytes) { return Safetensors(Blob("a.safetensors", bytes)); }

TEST(Npy, ReadsEveryVersionAndTheUsualTypes) {
  for (const char version : {1, 2, 3}) {
    const Array array = npy(npy_file("<f4", "(1, 2)", raw_bytes<float>({1.5, -2}), false, version));
    EXPECT_THAT(array.dims(), ElementsAre(1, 2));
    EXPECT_THAT(values_of(array), ElementsAre(1.5, -2));
  }
  EXPECT_THAT(values_of(npy(npy_file("<f8", "(1,)", raw_bytes<double>({0.25})))), ElementsAre(0.25));
  EXPECT_THAT(values_of(npy(npy_file("<i8", "()", raw_bytes<int64_t>({-3})))), ElementsAre(-3));
  EXPECT_THAT(values_of(npy(npy_file("<u2", "(1,)", raw_bytes<uint16_t>({50256})))), ElementsAre(50256));
  EXPECT_THAT(values_of(npy(npy_file("|b1", "(2,)", "\1\0"s))), ElementsAre(1, 0));
  EXPECT_THAT(values_of(npy(npy_file(">i2", "(2,)", "\1\2\xff\xfe"))), ElementsAre(258, -2));
}

TEST(Npy, ReadsFortranOrderAsRowMajor) {
  const std::string stored = raw_bytes<uint8_t>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11});
  EXPECT_THAT(values_of(npy(npy_file("|u1", "(2, 3, 2)", stored, true))),
              ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

TEST(Npy, NamesWhatIsWrong) {
  EXPECT_REFUSED(npy(npy_file("|O", "(1,)", "")), "a.npy: has the dtype '|O'");
  EXPECT_REFUSED(npy(npy_file("<f4", "(1,)", "1234", false, 4)), "version 4");
  EXPECT_REFUSED(npy(npy_file("<f4", "(1000000000000,)", "1234")), "truncated");
  EXPECT_REFUSED(npy(npy_file("<f4", "(4294967296, 4294967296)", "")), "impossible shape");
  EXPECT_REFUSED(npy(npy_file("<f4", "(-1,)", "")), "impossible shape");
  EXPECT_REFUSED(npy("PK\3\4"), ".npz archive");
  EXPECT_REFUSED(values_of<int32_t>(npy(npy_file("<i8", "(2,)", raw_bytes<int64_t>({1, 1LL << 32})))),
                 "element 1 is 4294967296");
}

TEST(Idx, ReadsPlainGzippedAndBigEndianFiles) {
  EXPECT_THAT(idx(idx_file({1, 2, 1}, {3, 255})).dims(), ElementsAre(1, 2, 1));
  EXPECT_THAT(values_of(idx(gzipped_idx_789())), ElementsAre(7, 8, 9));
  EXPECT_THAT(values_of(idx("\0\0\x0D\1\0\0\0\1\x3f\xc0\0\0"s)), ElementsAre(1.5));
}

TEST(Idx, NamesWhatIsWrong) {
  EXPECT_REFUSED(idx(idx_file({60000, 28, 28}, {1, 2})),
                 "a.idx: truncated: the shape [60000, 28, 28] needs 47040000 bytes");
  EXPECT_REFUSED(idx(gzipped_idx_789() + gzipped_idx_789()), "too long");
  EXPECT_REFUSED(idx("<html>"), "is not an IDX file");
  std::string wrong_checksum = gzipped_idx_789();
  wrong_checksum[wrong_checksum.size() - 5] ^= 1;
  EXPECT_REFUSED(idx(wrong_checksum), "damaged");
}

TEST(Safetensors, ReadsBackWhatItWrites) {
  const ScratchFolder folder;
  const std::vector<float> weight{1, 2, 3, 4};
  const std::vector<int32_t> count{-7};
  const std::vector<TensorToSave> tensors{
      {{"weight", ElementType::f32, {2, 2}}, std::as_bytes(std::span(weight))},
      {{"count", ElementType::i32, {}}, std::as_bytes(std::span(count))}};
  write_safetensors(folder / "a.safetensors", tensors, {{"format", "pt"}});

  Safetensors file(folder / "a.safetensors");
  EXPECT_THAT(file.tensors(), ElementsAre(tensors[0].info, tensors[1].info));
  EXPECT_EQ(file.metadata().at("format"), "pt");
  std::vector<float> loaded(4);
  file.read("weight", std::as_writable_bytes(std::span(loaded)));
  EXPECT_EQ(loaded, weight);
  EXPECT_EQ(load_number<uint64_t>(read_file(folder / "a.safetensors").data()) % 8, 0U);
}

TEST(Safetensors, WidensHalfPrecision) {
  Safetensors file =
      safetensors(safetensors_file(R"({"h": {"dtype": "F16", "shape": [5], "data_offsets": [0, 10]},
                                                     "b": {"dtype": "BF16", "shape": [1], "data_offsets": [10, 12]}})",
                                   raw_bytes<uint16_t>({0x3C00, 0xFBFF, 0x0001, 0x7C00, 0x7E00, 0xC020})));
  std::vector<float> values(6);
  file.read("h", std::as_writable_bytes(std::span(values).first(5)));
  file.read("b", std::as_writable_bytes(std::span(values).last(1)));
  EXPECT_THAT(values, ElementsAre(1, -65504, 0x1p-24F, INFINITY, IsNan(), -2.5));
}

TEST(Safetensors, NamesWhatIsWrong) {
  const auto open = [](const std::string& header) { safetensors(safetensors_file(header, "1234")); };
  const std::string entry = R"({"dtype": "F32", "shape": [1], "data_offsets": [0, 4]})";
  EXPECT_REFUSED(open("{\"a\":" + entry + ",\"b\":" + entry + "}"), "tensor 'b' starts at offset 0");
  EXPECT_REFUSED(open("{\"a\":" + entry + ",\"a\":" + entry + "}"), "tensor 'a' is stored twice");
  EXPECT_REFUSED(open(R"({"a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 4]}})"),
                 "'a' needs 8 bytes");
  EXPECT_REFUSED(open(R"({"a": {"dtype": "F32", "shape": [-1], "data_offsets": [0, 4]}})"), "'shape'");
  EXPECT_REFUSED(open(R"({"a": {"dtype": "F8_E4M3", "shape": [4], "data_offsets": [0, 4]}})"),
                 "dtype 'F8_E4M3'");
  EXPECT_REFUSED(open("{\"a\":" + std::string(100'000, '[')), "nested too deeply");
  EXPECT_REFUSED(open("{]"), "damaged header");
}

TEST(Readers, RefuseEveryPrefix) {
  const auto exercise = [](const std::string& whole, const auto& read) {
    ASSERT_EQ(refusal_of([&] { read(whole); }), "");
    for (size_t size = 0; size < whole.size(); ++size) EXPECT_REFUSED(read(whole.substr(0, size)), "a.");
  };
  exercise(npy_file("<i2", "(2, 1)", "1234", true), [](const std::string& bytes) { values_of(npy(bytes)); });
  exercise(idx_file({2, 1}, {1, 2}), [](const std::string& bytes) { values_of(idx(bytes)); });
  exercise(gzipped_idx_789(), [](const std::string& bytes) { values_of(idx(bytes)); });
  exercise(safetensors_file(R"({"a":{"dtype":"I16","shape":[2],"data_offsets":[0,4]}})", "1234"),
           safetensors);
}

TEST(Text, IsTheSameWhicheverSystemSavedIt) {
  EXPECT_EQ(read_text({"a.txt", "\xEF\xBB\xBFone\r\ntwo\re\u0301\n"s}), "one\ntwo\n\u00e9\n");
  EXPECT_REFUSED(read_text({"a.txt", "fine\ncaf\xe9"s}), "a.txt: line 2 is not UTF-8");
}

TEST(Csv, SplitsQuotedCellsAndCountsLines) {
  CsvReader reader("a , \"b,\"\"c\"\"\nd\" ,5\" nail,\nnext\n\"open", ',');
  EXPECT_THAT(reader.next()->cells, ElementsAre("a", "b,\"c\"\nd", "5\" nail", ""));
  EXPECT_EQ(reader.next()->line, 3);
  EXPECT_EQ(reader.next()->fault, "a quote is never closed");
  EXPECT_FALSE(reader.next());
}

TEST(Csv, WritesNoFormulas) {
  EXPECT_EQ(csv_text_cell("=1+1"), "'=1+1");
  EXPECT_EQ(csv_text_cell("-2+3"), "'-2+3");
  EXPECT_EQ(csv_text_cell("@a,\"b\""), "\"'@a,\"\"b\"\"\"");
  EXPECT_EQ(csv_text_cell("-1"), "-1");
  EXPECT_EQ(csv_text_cell("Adelie"), "Adelie");
}

TEST(WrittenNumber, ReadsNumbersAsPeopleWriteThem) {
  const std::vector<std::pair<std::string, double>> with_point{
      {"-1.5e3", -1500}, {"+.5", 0.5},  {"1,234.5", 1234.5}, {"1 234 567", 1234567}, {"1'000", 1000},
      {"-$12", -12},     {"(12)", -12}, {"50%", 0.5},        {"\u22123", -3},        {"\uff11\uff12", 12}};
  for (const auto& [cell, value] : with_point) EXPECT_EQ(parse_written_number(cell, '.'), value) << cell;
  EXPECT_EQ(parse_written_number("1.234,5 €", ','), 1234.5);
  for (const char* cell :
       {"1,5", "0,123", "1234,567", "1.2.3", "2024-01-02", "12 kg", "0x10", "inf", "1e999", "--1", ""}) {
    EXPECT_FALSE(parse_written_number(cell, '.')) << cell;
  }
}

TEST(EventLog, WritesTensorBoardRecords) {
  EXPECT_EQ(crc32c("123456789"), 0xE3069283U);
  const ScratchFolder folder;
  EventLog log(folder.path(), 5);
  log.add("loss", 6, 0);
  EXPECT_THAT(log.path(), HasSubstr("/events.out.tfevents."));
  EXPECT_LT(log.path(), EventLog(folder.path()).path());

  std::istringstream in(read_file(log.path()));
  RecordReader records(in, "events");
  const auto next_after_time = [&] { return records.read(100).substr(9); };
  EXPECT_EQ(next_after_time(), "\x10\0\x1a\x0d"s + "brain.Event:2");
  EXPECT_EQ(next_after_time(), "\x10\5\x3a\2\x08\1");
  EXPECT_EQ(next_after_time(), "\x10\6\x2a\x0d\x0a\x0b\x0a\4loss\x15\0\0\0\0"s);
  EXPECT_REFUSED(EventLog(folder / "missing"), "cannot write: No such file");
}

TEST(LossCurve, DrawsFiniteLossesAcrossThePlot) {
  const std::vector<Curve> curves{{"a<b", {{0, 4}, {20, NAN}, {40, 0}}}};
  EXPECT_THAT(loss_curve_svg(curves), AllOf(HasSubstr("points='70,40 690,370'"), HasSubstr("a&lt;b")));
}

TEST(LossCurve, CopesWithNoPointOneAndVeryMany) {
  std::vector<Curve> curves{{"train"}};
  EXPECT_THAT(loss_curve_svg(curves), Not(HasSubstr("nan")));
  curves[0].points = {{1, 0}};
  EXPECT_THAT(loss_curve_svg(curves), AllOf(Not(HasSubstr("nan")), HasSubstr("<circle")));
  for (int step = 2; step < 100'000; ++step) curves[0].points.push_back({step, 3e38F});
  EXPECT_THAT(loss_curve_svg(curves), Not(HasSubstr("nan")));
  EXPECT_LT(loss_curve_svg(curves).size(), 20'000U);
}

TEST(Json, KeepsTheOrderInsideAMember) {
  const std::string inside = R"({"z":[1,-2.5,"[",{},[],null],"a:":{"b":true},"c":"\n"})";
  const std::string object = text(R"({"gone": 1, "word": "null", "gone": null, "inside": )", inside, '}');
  EXPECT_EQ(read_json_object(object, "f"), (Settings{{"inside", inside}, {"word", "null"}}));
  EXPECT_EQ(read_json_members(object, "f"),
            (JsonMembers{{"gone", "null"}, {"inside", inside}, {"word", R"("null")"}}));
  EXPECT_THAT(read_json_items(R"([1, {"a": []}])", "f"), ::testing::ElementsAre("1", R"({"a":[]})"));
  EXPECT_REFUSED(read_json_items("{}", "f"), "f: must hold a JSON list");
  EXPECT_REFUSED(read_json_object("7", "f"), "f: must be a JSON object, not number");
}

}  // namespace
}  // namespace graft::test
