// Tensors of bf16, f16, i8 and u8 in files, and frozen parameters that stay as narrow as their files are.
#include "framework/io/checkpoint.h"
#include "framework/io/npy.h"
#include "framework/io/safetensors.h"
#include "framework/io/save.h"
#include "framework/tensor/detail/state.h"
#include "framework/tensor/detail/stored_memory.h"
#include "models/families/model_file.h"
#include "tests/support/array_files.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using enum ElementType;

class NarrowFiles : public testing::TestWithParam<std::string> {
 protected:
  /// Writes the tensor "w", with random values of this type, and gives them.
  std::vector<float> write_file(ElementType type, const Shape& shape) const {
    const Graph g;
    const Tensor w = g.state("w", shape, {.type = type, .init = init::uniform(-100, 100)});
    save(g, path);
    return w.read();
  }

  static Tensor frozen_parameter(const Graph& g, const Shape& shape) {
    const Tensor w = g.param("w", OpenShape::exactly(shape));
    w.freeze();
    return w;
  }

  const ScratchFolder folder;
  const std::string path = folder / ("w." + GetParam());
  const Shape matrix{.input = {65}, .output = {67}};
};
INSTANTIATE_TEST_SUITE_P(, NarrowFiles, testing::Values("ckpt", "safetensors"),
                         [](const auto& each) { return each.param; });

TEST_P(NarrowFiles, LoadAsStoredOrWidened) {
  for (const ElementType type : {bf16, f16, i8, u8}) {
    const std::vector<float> values = write_file(type, matrix);
    EXPECT_EQ(open_model_file(path).tensors->find("w")->stored_type(), type);
    for (const ElementType wanted : {type, arithmetic_type(type)}) {
      const Graph g;
      const Tensor w = g.state("w", matrix, {.type = wanted});
      load(g, path);
      EXPECT_EQ(w.read(), values) << to_string(type) << " as " << to_string(wanted);
    }
    const Graph other;
    other.state("w", matrix, {.type = type == bf16 ? f16 : bf16});
    EXPECT_REFUSED(load(other, path),
                   text("of another shape: w (", to_string(type), " [67, 65] in the file"));
  }
}

TEST_P(NarrowFiles, AFrozenMatrixStaysNarrowAndIsSavedWithoutLoss) {
  for (const ElementType type : {bf16, f16}) {
    const std::vector<float> values = write_file(type, matrix);
    const Graph g;
    const Tensor w = frozen_parameter(g, matrix);
    const auto version = [&] { return version_of(*detail::Internals::state(g), detail::Internals::id(w)); };
    load(g, path);
    const uint64_t first = version().value();
    load(g, path);
    EXPECT_NE(version().value(), first);

    save(g, folder / "again.ckpt");
    save(g, folder / "again.safetensors");
    EXPECT_EQ(w.stored_type(), type);
    EXPECT_TRUE(version().has_value());
    EXPECT_EQ(Checkpoint(folder / "again.ckpt").version(), 4U);
    EXPECT_EQ(Checkpoint(folder / "again.ckpt").find("w")->stored_type(), type);
    EXPECT_EQ(Safetensors(folder / "again.safetensors").find("w")->stored_type(), f32);
    for (const char* name : {"again.ckpt", "again.safetensors"}) {
      w.fill(0);
      load(g, folder / name);
      EXPECT_EQ(w.read(), values) << name;
    }
    EXPECT_EQ(w.stored_type(), f32);
  }
}

TEST_P(NarrowFiles, OtherParametersAreWidened) {
  const auto expect_widened = [&](const Shape& shape, const std::function<void(const Tensor&)>& prepare) {
    const std::vector<float> values = write_file(bf16, shape);
    const Graph g;
    const Tensor w = frozen_parameter(g, shape);
    prepare(w);
    load(g, path);
    EXPECT_EQ(w.stored_type(), f32);
    EXPECT_EQ(w.read(), values);
  };
  expect_widened({.output = {5000}}, [](const Tensor&) {});
  expect_widened({.input = {8}, .output = {8}}, [](const Tensor&) {});
  expect_widened(matrix, [](const Tensor& w) { w.freeze(false); });
  expect_widened(matrix, [](const Tensor& w) { w.floats(); });
  expect_widened(matrix, [](const Tensor& w) { w.store_as(f16); });
}

// Every pattern of bits, NaNs too, in several records and enough pieces for threads, with an odd rest.
TEST_P(NarrowFiles, LargeOnesAreWidenedBitForBit) {
  constexpr int64_t count = (4 << 20) + 77;
  constexpr int64_t period = 65'537;
  std::vector<uint16_t> halves(period);
  std::vector<uint32_t> floats(period);
  for (uint32_t i = 0; i < period; ++i) {
    halves[i] = static_cast<uint16_t>(i);
    floats[i] = i << 16U;
  }
  const auto repeated = [&](const std::string& bytes) {
    std::string all;
    while (all.size() < bytes.size() / period * count) all += bytes;
    return all.substr(0, bytes.size() / period * count);
  };
  const Graph narrow;
  const std::span<std::byte> written = narrow.state("w", {.output = {count}}, {.type = bf16}).bytes();
  repeated(raw_bytes(halves)).copy(reinterpret_cast<char*>(written.data()), written.size());
  save(narrow, path);

  const Graph wide({.threads = 3});
  const Tensor w = wide.state("w", {.output = {count}});
  load(wide, path);
  EXPECT_TRUE(as_chars(w.bytes()) == repeated(raw_bytes(floats)));
}

TEST(NarrowSafetensors, LeaveTheWiderTensorsAligned) {
  const ScratchFolder folder;
  const Graph g;
  for (const ElementType type : {u8, bf16, f32})
    g.state(std::string(to_string(type)), {.output = {3}}, {.type = type}).fill(7);
  save(g, folder / "mixed.safetensors");

  const Safetensors file(folder / "mixed.safetensors");
  ASSERT_EQ(file.tensors().size(), 3U);
  for (const TensorInfo& info : file.tensors()) {
    const auto address = reinterpret_cast<intptr_t>(file.array(info.name).bytes().data());
    EXPECT_EQ(address % size_of(info.stored_type()), 0) << info.name;
  }
}

TEST(NarrowArrays, AreReadAsTheyAreStoredInAnyLayout) {
  const Graph g;
  const Tensor halves = g.state("halves", {.output = {2, 2}}, {.type = f16});
  const std::string big_endian = raw_bytes<uint8_t>({0x3C, 0, 0x40, 0, 0x42, 0, 0x44, 0});
  const Array columns =
      read_npy(Blob("a.npy", npy_file(">f2", "(2, 2)", big_endian, /*fortran_order=*/true)));
  columns.read_as(f16, 0, halves.bytes());
  EXPECT_THAT(halves.read(), testing::ElementsAre(1, 3, 2, 4));
  EXPECT_REFUSED(columns.read_as(bf16, 0, halves.bytes()), "a.npy: holds f16, which cannot be read as bf16");
  EXPECT_REFUSED(columns.read_as(f16, 1, halves.bytes()), "cannot read 4 elements from element 1 of 4");
  EXPECT_REFUSED(halves.floats(), "holds f16, not f32");

  const Tensor bytes = g.state("bytes", {.output = {2}}, {.type = i8});
  read_npy(Blob("b.npy", npy_file("|i1", "(2,)", raw_bytes<int8_t>({-128, 127}))))
      .read_as(i8, 0, bytes.bytes());
  EXPECT_THAT(to_string(bytes), testing::HasSubstr("[-128, 127]"));
}

}  // namespace
}  // namespace graft::test
