// Products in every layout, in sizes around the edges of tiles, strips and blocks.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "framework/base/elements.h"
#include "framework/cpu/matmul/gemm.h"
#include "framework/runtime/buffer.h"
#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

// A matrix in memory of just its size, with NaN in the gaps between its rows or columns.
class GappedMatrix {
 public:
  GappedMatrix(int64_t rows, int64_t columns, bool is_transposed, Dice& dice) {
    const int64_t stride = (is_transposed ? rows : columns) + dice.between(0, 3);
    row_stride = is_transposed ? 1 : stride;
    column_stride = is_transposed ? stride : 1;
    floats.assign(place(rows - 1, columns - 1) + 1, NAN);
    // Small whole numbers, whose sums are exact in any order.
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) at(i, j) = static_cast<float>(dice.between(-8, 8));
    }
  }

  float& at(int64_t row, int64_t column) { return floats[place(row, column)]; }
  cpu::Factor factor() const {
    return {.data = floats.data(), .row_stride = row_stride, .column_stride = column_stride};
  }
  // A copy in that type. The floats are rounded to what it holds.
  cpu::Factor store_as(ElementType type) {
    stored_ = std::vector<std::byte>(floats.size() * size_of(type));
    write_elements<float>(type, stored_.data(), floats);
    std::ranges::copy(read_elements<float>(type, stored_.data(), std::ssize(floats)), floats.begin());
    return {.data = stored_.data(), .row_stride = row_stride, .column_stride = column_stride, .type = type};
  }

  std::vector<float> floats;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

 private:
  size_t place(int64_t row, int64_t column) const {
    return static_cast<size_t>(row * row_stride + column * column_stride);
  }

  std::vector<std::byte> stored_;
};

struct ProductSizes {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
};

// Each size is short, middling or long, but they are never all long.
ProductSizes random_product_sizes(Dice& dice, int64_t most_work) {
  const auto size = [&] { return dice.between(2, dice.pick<int64_t>({9, 70, 210, 1700})); };
  while (true) {
    const ProductSizes sizes{.rows = size(), .columns = size(), .depth = size()};
    if (sizes.rows * sizes.columns * sizes.depth <= most_work) return sizes;
  }
}

void multiply_one_by_one(const cpu::Gemm& gemm) {
  for (int64_t i = 0; i < gemm.rows; ++i) {
    for (int64_t j = 0; j < gemm.columns; ++j) {
      const float* a = gemm.a.at(i, 0);
      const float* b = gemm.b.at(0, j);
      float sum = 0;
      for (int64_t k = 0; k < gemm.depth; ++k) sum += a[k * gemm.a.column_stride] * b[k * gemm.b.row_stride];
      float& c = gemm.c[i * gemm.c_stride + j];
      c = sum * gemm.scale + (gemm.adds ? c : 0);
    }
  }
}

// Runs the product on a copy of C, and sees that it keeps within its scratch memory.
std::vector<float> multiplied(cpu::Gemm gemm, std::vector<float> c) {
  constexpr int64_t guard_floats = 1024;
  const int64_t scratch_floats = cpu::scratch_floats(gemm);
  const runtime::Buffer memory((scratch_floats + guard_floats) * size_of(ElementType::f32), "a test");
  memory.poison();
  auto* const scratch = reinterpret_cast<float*>(memory.data());
  gemm.c = c.data();
  cpu::multiply(gemm, scratch);
  const auto is_nan = [](float value) { return std::isnan(value); };
  EXPECT_TRUE(std::ranges::all_of(std::span(scratch + scratch_floats, guard_floats), is_nan));
  return c;
}

bool are_same_floats(const std::vector<float>& got, const std::vector<float>& wanted) {
  return std::ranges::equal(got, wanted,
                            [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

ElementType random_float_type(Dice& dice) {
  return dice.pick<ElementType>({ElementType::f32, ElementType::bf16, ElementType::f16});
}

// Three matrices of whole numbers, and their product without the address of C.
struct RandomProduct {
  RandomProduct(ProductSizes sizes, bool a_is_transposed, bool b_is_transposed, Dice& dice)
      : a(sizes.rows, sizes.depth, a_is_transposed, dice),
        b(sizes.depth, sizes.columns, b_is_transposed, dice),
        c(sizes.rows, sizes.columns, /*is_transposed=*/false, dice),
        gemm{.rows = sizes.rows,
             .columns = sizes.columns,
             .depth = sizes.depth,
             .a = a.factor(),
             .b = b.factor(),
             .c_stride = c.row_stride,
             .scale = dice.one_in(2) ? 1 : -0.5F,
             .adds = dice.one_in(2)},
        description(text(sizes.rows, " x ", sizes.depth, a_is_transposed ? " transposed" : "", " times ",
                         sizes.depth, " x ", sizes.columns, b_is_transposed ? " transposed" : "")) {
    // These must reach their own row or column of C, and no other.
    if (dice.one_in(3)) a.at(sizes.rows - 1, sizes.depth - 1) = INFINITY;
    if (dice.one_in(3)) b.at(sizes.depth - 1, sizes.columns - 1) = NAN;
    if (!gemm.adds) c.at(0, 0) = NAN;
  }

  GappedMatrix a;
  GappedMatrix b;
  GappedMatrix c;
  cpu::Gemm gemm;
  std::string description;
};

// In f32, and then from factors of any types, with and without rounding to bf16.
void expect_exact_product(ProductSizes sizes, bool a_is_transposed, bool b_is_transposed, Dice& dice) {
  RandomProduct product(sizes, a_is_transposed, b_is_transposed, dice);
  SCOPED_TRACE(product.description);
  cpu::Gemm& gemm = product.gemm;
  std::vector<float> wanted = product.c.floats;
  gemm.c = wanted.data();
  multiply_one_by_one(gemm);
  EXPECT_TRUE(are_same_floats(multiplied(gemm, product.c.floats), wanted));

  gemm.a = product.a.store_as(random_float_type(dice));
  gemm.b = product.b.store_as(random_float_type(dice));
  for (const bool rounds : {false, true}) {
    gemm.rounds_to_bf16 = rounds;
    EXPECT_TRUE(are_same_floats(multiplied(gemm, product.c.floats), wanted))
        << to_string(gemm.a.type) << " times " << to_string(gemm.b.type) << (rounds ? ", rounded" : "");
  }
}

TEST(RandomMatmuls, KernelsAreExactOnWholeNumbers) {
  for (const uint64_t seed : seeds(300)) {
    SCOPED_TRACE(text("seed ", seed));
    Dice dice(seed);
    const ProductSizes sizes = random_product_sizes(dice, /*most_work=*/2'000'000);
    expect_exact_product(sizes, seed % 4 == 3, seed % 3 != 0, dice);
  }
}

TEST(RandomMatmuls, KernelsAreExactOverSeveralBlocks) {
  Dice dice(1);
  for (const bool a_is_transposed : {false, true}) {
    for (const bool b_is_transposed : {false, true})
      expect_exact_product({.rows = 119, .columns = 129, .depth = 587}, a_is_transposed, b_is_transposed,
                           dice);
    // Several blocks of rows, also of a narrow result.
    expect_exact_product({.rows = 601, .columns = 97, .depth = 23}, a_is_transposed, false, dice);
    expect_exact_product({.rows = 2101, .columns = 4, .depth = 97}, a_is_transposed, true, dice);
  }
  expect_exact_product({.rows = 2, .columns = 2100, .depth = 130}, false, false, dice);
  expect_exact_product({.rows = 65, .columns = 3, .depth = 2101}, true, false, dice);
  expect_exact_product({.rows = 49, .columns = 43, .depth = 2501}, false, true, dice);
}

TEST(RandomMatmuls, KernelsAreExactOnAFewRows) {
  Dice dice(2);
  for (const bool b_is_transposed : {false, true}) {
    for (const int64_t rows : {1, 2, 3, 5, 8, 9, 15}) {
      const ProductSizes sizes{
          .rows = rows, .columns = dice.between(64, 200), .depth = dice.between(180, 220)};
      expect_exact_product(sizes, dice.one_in(3), b_is_transposed, dice);
    }
  }
  // Several blocks of the depth, and of the columns.
  expect_exact_product({.rows = 16, .columns = 17, .depth = 1201}, true, true, dice);
  expect_exact_product({.rows = 3, .columns = 1401, .depth = 191}, true, false, dice);
}

TEST(RandomMatmuls, NarrowFactorsGiveTheBitsOfTheirValuesInF32) {
  for (const uint64_t seed : seeds(40)) {
    Dice dice(seed);
    ProductSizes sizes = random_product_sizes(dice, /*most_work=*/2'000'000);
    if (seed % 5 == 0) sizes.rows = 1;
    RandomProduct product(sizes, seed % 4 == 3, seed % 3 != 0, dice);
    // Sums of these round, so that their order shows.
    for (float& each : product.a.floats) each /= 7;
    for (float& each : product.b.floats) each = each / 3 + each * each * each * each * 5;

    cpu::Gemm narrow = product.gemm;
    narrow.a = product.a.store_as(random_float_type(dice));
    narrow.b = product.b.store_as(random_float_type(dice));
    EXPECT_TRUE(
        are_same_floats(multiplied(narrow, product.c.floats), multiplied(product.gemm, product.c.floats)))
        << "seed " << seed << ": " << product.description;
  }
}

// Each value meets a 1, in either factor.
TEST(RandomMatmuls, AProductOfBf16RoundsToTheNearestAndEven) {
  const auto full_nan = std::bit_cast<float>(~uint32_t{0});
  const auto bare_nan = std::bit_cast<float>(std::bit_cast<uint32_t>(INFINITY) + 1);
  const std::vector<float> values{0x1.01p0F,
                                  0x1.03p0F,
                                  0x1.010002p0F,
                                  -0x1.02fffep0F,
                                  0x1.ffp3F,
                                  -INFINITY,
                                  std::numeric_limits<float>::max(),
                                  full_nan,
                                  bare_nan};
  const std::vector<float> wanted{1, 0x1.04p0F, 0x1.02p0F, -0x1.02p0F, 16, -INFINITY, INFINITY, NAN, NAN};
  const float one = 1;
  const cpu::Factor ones{.data = &one, .row_stride = 1, .column_stride = 1};
  const cpu::Factor line{.data = values.data(), .row_stride = 1, .column_stride = 1};
  const int64_t count = std::ssize(values);
  for (cpu::Gemm gemm : {cpu::Gemm{.rows = count, .columns = 1, .a = line, .b = ones},
                         cpu::Gemm{.rows = 1, .columns = count, .a = ones, .b = line}}) {
    gemm.depth = 1;
    gemm.c_stride = gemm.columns;
    gemm.rounds_to_bf16 = true;
    EXPECT_TRUE(are_same_floats(multiplied(gemm, std::vector<float>(values.size())), wanted));
  }
}

// All three passes of a layer, in slices and as tasks.
TEST(RandomMatmuls, LayersEqualTheInterpreter) {
  const auto reached = expect_compiled_equals_interpreter(12, [](const Graph& g, Dice& dice) {
    const ProductSizes sizes = random_product_sizes(dice, /*most_work=*/1'500'000);
    const Tensor x = random_param(g, plain_shape({sizes.rows, sizes.depth}));
    const Tensor w = random_param(g, plain_shape({sizes.columns, sizes.depth}));
    Routine step = g.compile(grad_update(sum(square(linear(x, w, {})))));
    step.run();
    return Outcome{.routine = std::move(step), .results = {x.read_grad(), w.read_grad()}};
  });
  EXPECT_TRUE(reached.contains("matmul"));
  EXPECT_TRUE(reached.contains("threaded"));
}

Tensor frozen_weight(const Graph& g, int64_t outputs, int64_t inputs, ElementType type) {
  Tensor weight = random_param(g, plain_shape({outputs, inputs}));
  weight.freeze();
  if (type != ElementType::f32) weight.store_as(type);
  return weight;
}

// Forward and backprop read the weight in both directions.
Case frozen_layer(ProductSizes sizes, ElementType type) {
  return [=](const Graph& g, Dice& /*dice*/) {
    const Tensor x = random_param(g, plain_shape({sizes.rows, sizes.depth}));
    Routine step = g.compile(
        grad_update(sum(square(linear(x, frozen_weight(g, sizes.columns, sizes.depth, type), {})))));
    step.run();
    return Outcome{.routine = std::move(step), .results = {x.read_grad()}};
  };
}

TEST(RandomMatmuls, AVectorTimesALargeFrozenWeightIsAMatmul) {
  const Case large = frozen_layer({.rows = 1, .columns = 309, .depth = 331}, ElementType::f32);
  EXPECT_EQ(expect_compiled_equals_interpreter(1, large).count("matmul"), 2);
  expect_all_plans_equal_interpreter(1, large);
  const Case small = frozen_layer({.rows = 1, .columns = 309, .depth = 70}, ElementType::f32);
  EXPECT_EQ(expect_compiled_equals_interpreter(1, small).count("matmul"), 0);
}

TEST(RandomMatmuls, NarrowWeightsAreReadAsTheyLie) {
  for (const auto& [rows, type] : {std::pair{1, ElementType::bf16}, {7, ElementType::f16}}) {
    const Case layer = frozen_layer({.rows = rows, .columns = 209, .depth = 171}, type);
    for (const Routine& step : expect_all_plans_equal_interpreter(1, layer)) {
      EXPECT_THAT(step.code("matmuls"), testing::ContainsRegex("\\(matmul\\).*\\(matmul\\)"));
      EXPECT_THAT(step.code("matmuls"), testing::Not(testing::HasSubstr(".packed")));
    }
  }
}

TEST(RandomMatmuls, AScansNarrowWeightIsTransposedOnlyForSeveralRows) {
  for (const int64_t rows : {1, 3}) {
    expect_compiled_equals_interpreter(1, [&](const Graph& g, Dice& /*dice*/) {
      const Tensor weight = frozen_weight(g, 183, 183, ElementType::bf16);
      const Tensor start = random_param(g, plain_shape({rows, 183}));
      const auto body = [&](const ScanStep& step) {
        return ScanResult{{tanh(0.1 * linear(step.carries[0], weight))}};
      };
      Routine step = g.compile(grad_update(sum(scan({start}, {}, body, {.length = 4}).carries[0])));
      step.run();
      if (g.options().backend != Backend::interpreter) {
        EXPECT_THAT(step.code("matmuls"), testing::HasSubstr("(matmul)"));
        EXPECT_EQ(step.code("transposes").find(".transposed") != std::string::npos, rows > 1);
      }
      return Outcome{.routine = std::move(step), .results = {start.read_grad()}};
    });
  }
}

TEST(RandomMatmuls, AScansWeightOfOddSizeIsAlignedOnce) {
  expect_compiled_equals_interpreter(3, [](const Graph& g, Dice& dice) {
    const int64_t units = dice.between(65, 79);
    const Tensor weight = random_param(g, plain_shape({units, units}));
    const Tensor start = random_param(g, plain_shape({3, units}));
    const auto body = [&](const ScanStep& step) {
      return ScanResult{{tanh(0.1 * linear(step.carries[0], weight))}};
    };
    Routine step = g.compile(grad_update(sum(scan({start}, {}, body, {.length = 4}).carries[0])));
    step.run();
    if (g.options().backend != Backend::interpreter) {
      EXPECT_THAT(step.code("transposes"), testing::HasSubstr(".aligned"));
    }
    return Outcome{.routine = std::move(step), .results = {start.read_grad(), weight.read_grad()}};
  });
}

}  // namespace
}  // namespace graft::test
