#include "models/train/precision_notes.h"

#include <gmock/gmock.h>

#include "models/data/array_dataset.h"
#include "models/data/token_windows.h"

namespace graft::test {
namespace {

class PrecisionNotes : public ::testing::Test {
 protected:
  static std::string notes(const ModelSettings& settings, Precision precision, const ModelWork& work,
                           const scheduler::Machine& machine) {
    const Graph graph({.precision = precision});
    return join(notes_on_precision(*make_model(graph.scope(), settings), work, machine), "\n");
  }

  static auto suggests(const std::string& precision) {
    return ::testing::HasSubstr(text("`precision = ", precision, "` would be much faster"));
  }

  const scheduler::Machine plain{.vector_lanes = 8};
  const scheduler::Machine with_bf16{.multiplies = {.bf16 = true, .int8 = true}};
  const ModelSettings wide{.kind = "mlp", .input = {3000}, .outputs = 2, .hidden = {3000}};
  const ModelSettings adapted{.kind = "mlp", .input = {3000}, .outputs = 2, .hidden = {3000}, .lora_rank = 2};
  const ModelSettings cnn{.kind = "cnn", .input = {3, 128, 128}, .outputs = 2};
  const ModelWork long_training{.rows = 1e6, .trains = true};
};

TEST_F(PrecisionNotes, SuggestInt8OnlyForFrozenWeights) {
  EXPECT_THAT(notes(adapted, Precision::f32, long_training, plain), suggests("int8"));
  EXPECT_THAT(notes(adapted, Precision::bf16, long_training, with_bf16), suggests("int8"));
  EXPECT_THAT(notes(wide, Precision::f32, {.rows = 1e6}, plain), suggests("int8"));
  EXPECT_THAT(notes(wide, Precision::f32, {.generated = 1e4}, plain), suggests("int8"));
  EXPECT_EQ(notes(wide, Precision::f32, long_training, plain), "");
  EXPECT_EQ(notes(adapted, Precision::f32, long_training, {.vector_lanes = 4}), "");
  EXPECT_EQ(notes(adapted, Precision::int8, long_training, with_bf16), "");
}

TEST_F(PrecisionNotes, SuggestBf16OnlyWhereTheCpuHasIt) {
  EXPECT_THAT(notes(wide, Precision::f32, long_training, with_bf16), suggests("bf16"));
  EXPECT_EQ(notes(wide, Precision::bf16, long_training, with_bf16), "");
  EXPECT_EQ(notes(wide, Precision::bf16, long_training, plain),
            "this CPU has no fast bf16 instructions, so `precision = bf16` multiplies in f32");
}

TEST_F(PrecisionNotes, SuggestNothingWhereLittleWouldBeGained) {
  EXPECT_EQ(notes(adapted, Precision::f32, {.rows = 1e4, .trains = true}, with_bf16), "");
  EXPECT_EQ(notes({.kind = "mlp", .input = {784}, .outputs = 10}, Precision::f32, {.rows = 1e9}, with_bf16),
            "");
  EXPECT_EQ(notes(cnn, Precision::f32, {.rows = 1e9}, with_bf16), "");
}

TEST_F(PrecisionNotes, SayWhyTheOneAskedForGainsLittle) {
  using ::testing::EndsWith;
  EXPECT_THAT(notes(wide, Precision::int8, long_training, plain), EndsWith("trained multiply in f32"));
  EXPECT_THAT(notes(wide, Precision::int8, long_training, with_bf16), EndsWith("trained multiply in bf16"));
  EXPECT_THAT(notes(wide, Precision::bf16, {.generated = 10}, with_bf16), EndsWith("only on a long prompt"));
  EXPECT_THAT(notes(cnn, Precision::int8, {}, plain), ::testing::StartsWith("convolutions stay f32"));
}

TEST_F(PrecisionNotes, CountTokensAndPatchesAsRows) {
  const auto rows_of = [](const ModelSettings& settings, const SharedDataset& data) {
    return work_on(*make_model(Graph().scope(), settings), *data).rows;
  };
  const SharedDataset windows = token_windows(Array(std::vector<int32_t>(41), {41}), {.context = 8});
  EXPECT_EQ(rows_of({.kind = "gpt", .outputs = 2, .layers = 1}, windows), 40);

  const Array pixels(std::vector<float>(5 * 3 * 32 * 32), {5, 3, 32, 32});
  const SharedDataset images = array_dataset({{.name = "x", .values = pixels}});
  EXPECT_EQ(rows_of({.kind = "vit", .input = {3, 32, 32}, .outputs = 2, .layers = 1, .own = {{"patch", 8}}},
                    images),
            5 * 16);
  EXPECT_EQ(rows_of({.kind = "mlp", .input = {3, 32, 32}, .outputs = 2}, images), 5);
}

}  // namespace
}  // namespace graft::test
