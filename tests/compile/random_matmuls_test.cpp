// Products in every layout, in sizes around the edges of tiles, strips and blocks.
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include <gmock/gmock.h>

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

  std::vector<float> floats;
  int64_t row_stride = 0;
  int64_t column_stride = 0;

 private:
  size_t place(int64_t row, int64_t column) const {
    return static_cast<size_t>(row * row_stride + column * column_stride);
  }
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

void expect_exact_product(ProductSizes sizes, bool a_is_transposed, bool b_is_transposed, Dice& dice) {
  const auto [rows, columns, depth] = sizes;
  SCOPED_TRACE(text(rows, " x ", depth, a_is_transposed ? " transposed" : "", " times ", depth, " x ",
                    columns, b_is_transposed ? " transposed" : ""));
  GappedMatrix a(rows, depth, a_is_transposed, dice);
  GappedMatrix b(depth, columns, b_is_transposed, dice);
  GappedMatrix c(rows, columns, /*is_transposed=*/false, dice);
  // These must reach their own row or column of C, and no other.
  if (dice.one_in(3)) a.at(rows - 1, depth - 1) = INFINITY;
  if (dice.one_in(3)) b.at(depth - 1, columns - 1) = NAN;
  cpu::Gemm gemm{.rows = rows,
                 .columns = columns,
                 .depth = depth,
                 .a = a.factor(),
                 .b = b.factor(),
                 .c_stride = c.row_stride,
                 .scale = dice.one_in(2) ? 1 : -0.5F,
                 .adds = dice.one_in(2)};
  if (!gemm.adds) c.at(0, 0) = NAN;

  std::vector<float> wanted = c.floats;
  gemm.c = wanted.data();
  multiply_one_by_one(gemm);

  constexpr int64_t guard_floats = 1024;
  const int64_t scratch_floats = cpu::scratch_floats(gemm);
  const runtime::Buffer memory((scratch_floats + guard_floats) * size_of(ElementType::f32), "a test");
  memory.poison();
  auto* const scratch = reinterpret_cast<float*>(memory.data());
  gemm.c = c.floats.data();
  cpu::multiply(gemm, scratch);

  const auto is_nan = [](float value) { return std::isnan(value); };
  const auto are_same = [&](float x, float y) { return x == y || (is_nan(x) && is_nan(y)); };
  EXPECT_TRUE(std::ranges::equal(c.floats, wanted, are_same));
  EXPECT_TRUE(std::ranges::all_of(std::span(scratch + scratch_floats, guard_floats), is_nan));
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
      EXPECT_THAT(step.code("matmuls"), testing::HasSubstr(".aligned"));
    }
    return Outcome{.routine = std::move(step), .results = {start.read_grad(), weight.read_grad()}};
  });
}

}  // namespace
}  // namespace graft::test
