#include <sstream>

#include "framework/base/element_type.h"
#include "framework/io/checkpoint.h"
#include "framework/io/safetensors.h"
#include "framework/tensor/graph.h"
#include "models/data/array_dataset.h"
#include "tests/support/array_files.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

TEST(ElementTypes, AreFoundByEachFormatsName) {
  EXPECT_EQ(find_element_type(&ElementInfo::safetensors_name, "BF16"), ElementType::bf16);
  EXPECT_EQ(find_element_type(&ElementInfo::npy_name, "u8"), ElementType::u64);
  EXPECT_EQ(find_element_type(&ElementInfo::idx_code, 0x08), ElementType::u8);
  EXPECT_EQ(find_element_type(&ElementInfo::checkpoint_number, 1), ElementType::i32);
  EXPECT_EQ(find_element_type(&ElementInfo::npy_name, ""), std::nullopt);
  EXPECT_EQ(find_element_type(&ElementInfo::idx_code, 0), std::nullopt);
}

TEST(ElementTypes, OfFilesAloneEnterNoGraphBatchOrCheckpoint) {
  const Graph g;
  EXPECT_REFUSED(g.state("wide", {}, {.type = ElementType::f64}),
                 "cannot be of type f64: a tensor holds one of f32, i32, f16, bf16, i64, i8, u8, bool");

  const SharedDataset bytes =
      array_dataset({{.name = "x", .values = Array(std::vector<uint8_t>{1}, {1}), .type = ElementType::u8}});
  EXPECT_REFUSED(Batch{*bytes}, "the field 'x' cannot be of type u8");

  const std::vector<uint64_t> count{7};
  const std::vector<TensorToSave> tensors{
      {.info = {.name = "count", .type = ElementType::u64}, .bytes = std::as_bytes(std::span(count))}};
  std::ostringstream file;
  EXPECT_REFUSED(write_checkpoint(file, {}, tensors), "'count' in a checkpoint cannot be of type u64");
  EXPECT_EQ(file.str(), "");
}

TEST(ElementTypes, ASafetensorsFileLoadsWidenedOrAsStored) {
  const std::string header = R"({"w": {"dtype": "BF16", "shape": [], "data_offsets": [0, 2]}})";
  Safetensors file(Blob("a.safetensors", safetensors_file(header, raw_bytes<uint16_t>({0xC020}))));
  const auto load_as = [&](ElementType type, auto number) {
    const std::vector<TensorToLoad> targets{
        {.info = {.name = "w", .type = type}, .bytes = std::as_writable_bytes(std::span(&number, 1))}};
    file.load(targets);
    return number;
  };
  EXPECT_EQ(load_as(ElementType::f32, 0.0F), -2.5F);
  EXPECT_EQ(load_as(ElementType::bf16, uint16_t{0}), 0xC020);
  EXPECT_REFUSED(load_as(ElementType::f16, uint16_t{0}), "of another shape: w");
}

}  // namespace
}  // namespace graft::test
