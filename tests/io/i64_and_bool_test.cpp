// Tensors of i64 and bool in files.
#include <filesystem>
#include <fstream>

#include "framework/io/checkpoint.h"
#include "framework/io/npy.h"
#include "framework/io/records.h"
#include "framework/io/safetensors.h"
#include "framework/io/save.h"
#include "models/families/model_file.h"
#include "tests/support/array_files.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using Longs = std::vector<int64_t>;

constexpr int64_t past_f64 = (int64_t{1} << 60) + 1;

class IntegerFiles : public testing::TestWithParam<std::string> {
 protected:
  void save_as(ElementType type, const Longs& values) const {
    const Graph g;
    g.state("w", {.output = {2}}, {.type = type}).write_integers(values);
    save(g, path);
  }

  Longs loaded_as(ElementType type) const {
    const Graph g;
    const Tensor w = g.state("w", {.output = {2}}, {.type = type});
    load(g, path);
    return w.read_integers();
  }

  const ScratchFolder folder;
  const std::string path = folder / ("w." + GetParam());
};
INSTANTIATE_TEST_SUITE_P(, IntegerFiles, testing::Values("ckpt", "safetensors"),
                         [](const auto& each) { return each.param; });

TEST_P(IntegerFiles, KeepAll64Bits) {
  save_as(ElementType::i64, {past_f64, -3});
  EXPECT_EQ(loaded_as(ElementType::i64), (Longs{past_f64, -3}));
  EXPECT_REFUSED(loaded_as(ElementType::i32), "i64 [2] in the file, i32 [2] in the model");
}

TEST_P(IntegerFiles, LoadNarrowerIntegersAsI64) {
  for (const ElementType type : {ElementType::i32, ElementType::i8, ElementType::boolean}) {
    save_as(type, {1, 0});
    EXPECT_EQ(loaded_as(type), (Longs{1, 0}));
    EXPECT_EQ(loaded_as(ElementType::i64), (Longs{1, 0}));
  }
}

TEST(IntegersInFiles, NeedCheckpointFormat4) {
  const ScratchFolder folder;
  for (const ElementType type : {ElementType::i32, ElementType::i64, ElementType::boolean}) {
    const Graph g;
    g.state("w", {}, {.type = type});
    save(g, folder / "w.ckpt");
    EXPECT_EQ(Checkpoint(folder / "w.ckpt").version(), type == ElementType::i32 ? 1 : 4);
  }
}

TEST(IntegersInFiles, AreWidenedAcrossRecordsThatEndWithinANumber) {
  const ScratchFolder folder;
  const std::string path = folder / "w.ckpt";
  const Graph saved;
  saved.state("w", {.output = {2}}, {.type = ElementType::i32}).write_integers(Longs{-7, 70'000});
  save(saved, path);

  constexpr size_t frame_bytes = 16;
  const std::string data = raw_bytes<int32_t>({-7, 70'000});
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - data.size() - frame_bytes);
  std::ofstream out(path, std::ios::binary | std::ios::app);
  for (const std::string& part : {data.substr(0, 1), data.substr(1, 5), data.substr(6)})
    write_record(out, part);
  out.close();

  const Graph g;
  const Tensor w = g.state("w", {.output = {2}}, {.type = ElementType::i64});
  load(g, path);
  EXPECT_EQ(w.read_integers(), (Longs{-7, 70'000}));
}

TEST(IntegersInFiles, OfSafetensorsLoadAsI32IfTheyFit) {
  const std::string header = R"({"w": {"dtype": "I64", "shape": [], "data_offsets": [0, 8]}})";
  Safetensors file(Blob("a.safetensors", safetensors_file(header, raw_bytes<int64_t>({-7}))));
  const Graph g;
  const Tensor w = g.state("w", {}, {.type = ElementType::i32});
  load(g.stored(), file);
  EXPECT_EQ(w.item(), -7);
}

TEST(IntegersInFiles, OfNpyAreReadExactlyOrRefused) {
  const auto read = [](const std::string& dtype, const std::string& data, ElementType type) {
    const Graph g;
    const Tensor t = g.state("t", {.output = {2}}, {.type = type});
    read_npy(Blob("a.npy", npy_file(dtype, "(2,)", data))).read_as(type, 0, t.bytes());
    return t.read_integers();
  };
  EXPECT_EQ(read("<i8", raw_bytes<int64_t>({past_f64, -1}), ElementType::i64), (Longs{past_f64, -1}));
  EXPECT_EQ(read("<u8", raw_bytes<int64_t>({past_f64, 1}), ElementType::i64), (Longs{past_f64, 1}));
  EXPECT_REFUSED(read("<u8", raw_bytes<int64_t>({0, -1}), ElementType::i64), "not a whole number of 64 bits");
  EXPECT_EQ(read("|b1", raw_bytes<uint8_t>({0, 255}), ElementType::boolean), (Longs{0, 1}));
}

}  // namespace
}  // namespace graft::test
