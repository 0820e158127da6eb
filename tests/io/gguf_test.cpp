#include "framework/io/gguf.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <limits>

#include <gmock/gmock.h>

#include "framework/base/element_type.h"
#include "tests/support/files.h"
#include "tests/support/gguf_file.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;

GgufTensor gguf_tensor(std::string name, GgufType type, std::vector<int64_t> dims,
                       std::vector<float> values) {
  return {.name = std::move(name),
          .type = type,
          .dims = std::move(dims),
          .read_row = [values = std::move(values)](int64_t row, std::span<float> numbers) {
            std::copy_n(values.begin() + row * std::ssize(numbers), numbers.size(), numbers.begin());
          }};
}

// Tries each finite number, the tie between it and the next one, and the floats on both sides of the tie.
template <class Half>
void expect_rounding_to_nearest_even(uint16_t infinity) {
  for (uint16_t bits = 0; bits < infinity; ++bits) {
    const auto next = static_cast<uint16_t>(bits + 1);
    const float low = Half{bits};
    const float step = next < infinity ? Half{next} - low : low - Half{static_cast<uint16_t>(bits - 1)};
    const float tie = low + step / 2;
    ASSERT_EQ(Half::nearest(low).bits, bits);
    ASSERT_EQ(Half::nearest(-low).bits, bits | 0x8000);
    ASSERT_EQ(Half::nearest(std::nextafter(tie, 0.0F)).bits, bits);
    ASSERT_EQ(Half::nearest(tie).bits, bits % 2 == 0 ? bits : next);
    ASSERT_EQ(Half::nearest(std::nextafter(tie, INFINITY)).bits, next);
  }
  EXPECT_EQ(Half::nearest(std::numeric_limits<float>::max()).bits, infinity);
  EXPECT_EQ(Half::nearest(INFINITY).bits, infinity);
  for (const uint32_t nan : {0x7F800001U, 0xFFFFFFFFU})
    EXPECT_TRUE(std::isnan(static_cast<float>(Half::nearest(std::bit_cast<float>(nan)))));
}

TEST(Halves, RoundToTheNearestAndTiesToTheEven) {
  expect_rounding_to_nearest_even<Float16>(0x7C00);
  expect_rounding_to_nearest_even<BFloat16>(0x7F80);
}

TEST(Gguf, KeepsValuesOfEveryType) {
  const ScratchFolder folder;
  const GgufMetadata metadata = {{"flag", true},
                                 {"count", uint32_t{7}},
                                 {"number", 0.5F},
                                 {"word", std::string("née")},
                                 {"integers", std::vector<int32_t>{-1, 2}},
                                 {"numbers", std::vector<float>{}},
                                 {"words", std::vector<std::string>{"", "a b"}}};
  write_gguf(folder / "a.gguf", metadata, {});
  const GgufFile file(folder / "a.gguf");
  EXPECT_TRUE(file.metadata == std::map(metadata.begin(), metadata.end()));
  EXPECT_EQ(file.data(), "");
}

TEST(Gguf, ListsAxesInReverseAndAlignsEachTensor) {
  const ScratchFolder folder;
  const std::vector tensors = {gguf_tensor("full", GgufType::f32, {3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}),
                               gguf_tensor("half", GgufType::f16, {1, 3}, {1, -2, 65504}),
                               gguf_tensor("brain", GgufType::bf16, {2}, {1, -0x1p100F})};
  write_gguf(folder / "a.gguf", {}, tensors);
  const GgufFile file(folder / "a.gguf");
  EXPECT_THAT(file.tensors.at("full"), ::testing::FieldsAre(ElementsAre(3, 3), 0, 0));
  EXPECT_THAT(file.tensors.at("half"), ::testing::FieldsAre(ElementsAre(3, 1), 1, 64));
  EXPECT_THAT(file.tensors.at("brain"), ::testing::FieldsAre(ElementsAre(2), 30, 96));
  EXPECT_EQ(file.data().size(), 128);
  EXPECT_THAT(file.numbers<float>("full", 9), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_THAT(file.numbers<uint16_t>("half", 3), ElementsAre(0x3C00, 0xC000, 0x7BFF));
  EXPECT_THAT(file.numbers<uint16_t>("brain", 2), ElementsAre(0x3F80, 0xF180));
}

TEST(Gguf, ScalesEachBlockOfQ8ByItsLargestMagnitude) {
  std::vector<float> values(128);
  std::ranges::copy(std::vector{-63.5F, 1.0F, 0.2F, 0.25F, -0.75F}, values.begin());
  values[63] = 254;
  values[32] = -5;
  values[96] = 1e-42F;  // The inverse of this block's scale would be infinite.
  const ScratchFolder folder;
  write_gguf(folder / "a.gguf", {}, std::vector{gguf_tensor("w", GgufType::q8_0, {2, 64}, values)});

  std::vector<int8_t> blocks(4 * 34);
  // The scale is 0.5, or 0x3800. Ties go away from zero.
  std::ranges::copy(std::vector<int8_t>{0x00, 0x38, -127, 2, 0, 1, -2}, blocks.begin());
  // The scale is 2, or 0x4000.
  std::ranges::copy(std::vector<int8_t>{0x00, 0x40, -3}, blocks.begin() + 34);
  blocks[67] = 127;
  const GgufFile file(folder / "a.gguf");
  EXPECT_EQ(file.tensors.at("w").type, 8);
  EXPECT_EQ(file.numbers<int8_t>("w", blocks.size()), blocks);
}

TEST(Gguf, RefusesWhatATypeCannotHoldAndKeepsTheOldFile) {
  const ScratchFolder folder;
  const std::string path = folder.write("a.gguf", "old");
  const auto write = [&](GgufType type, float number, int64_t length = 32) {
    write_gguf(path, {}, std::vector{gguf_tensor("w", type, {length}, std::vector(length, number))});
  };
  EXPECT_REFUSED(write(GgufType::f16, -65520),
                 "'w' holds a number of magnitude 65520, which is too large for f16");
  EXPECT_REFUSED(write(GgufType::q8_0, 1e7), "too large for q8_0");
  EXPECT_REFUSED(write(GgufType::bf16, std::numeric_limits<float>::max()), "too large for bf16");
  EXPECT_REFUSED(write(GgufType::q8_0, 1, 48), "'w' has no rows of whole q8_0 blocks");
  for (const GgufTypeInfo& info : gguf_types) {
    EXPECT_REFUSED(write(info.type, NAN), "'w' holds nan");
    EXPECT_REFUSED(write(info.type, INFINITY), "'w' holds inf");
  }
  EXPECT_EQ(read_file(path), "old");
  EXPECT_FALSE(std::filesystem::exists(path + ".partial"));
}

}  // namespace
}  // namespace graft::test
