// The kernels that quantise and multiply, against plain loops. Both widths of B run on every processor.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include <gtest/gtest.h>

#include "framework/base/rounding.h"
#include "framework/base/text.h"
#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/product.h"
#include "framework/cpu/int8/quantise.h"
#include "framework/ir/quantise.h"
#include "framework/runtime/buffer.h"
#include "tests/support/dice.h"

namespace graft::test {
namespace {

using ir::all_levels;
using ir::levels_for_narrow_sums;

// An operand before it is quantised, row by row.
using PlainRows = std::vector<std::vector<float>>;

// Small whole numbers, which every type holds and which rotate exactly in any order.
PlainRows random_whole_rows(int64_t rows, int64_t depth, Dice& dice) {
  PlainRows all(static_cast<size_t>(rows), std::vector<float>(static_cast<size_t>(depth)));
  for (std::vector<float>& row : all) {
    for (float& value : row) value = static_cast<float>(dice.between(-100, 100));
  }
  return all;
}

// What the statements of ir/quantise.h make of a row.
struct RoundedRow {
  RoundedRow(const std::vector<float>& row, int levels) {
    constexpr size_t block = ir::rotation_block;
    std::vector<float> rotated(static_cast<size_t>(round_up(std::ssize(row), block)));
    for (size_t k = 0; k < row.size(); ++k) {
      for (size_t i = 0; i < block && row[k] != 0; ++i)
        rotated[k / block * block + i] += (std::popcount(i & k) % 2 == 0 ? row[k] : -row[k]) / block;
    }
    for (const float value : rotated) scale = std::max(scale, std::abs(value) / static_cast<float>(levels));
    for (const float value : rotated) values.push_back(std::lrint(value * (1 / scale)));
  }

  double times(const RoundedRow& other) const {
    int64_t sum = 0;
    for (size_t k = 0; k < values.size(); ++k) sum += values[k] * other.values[k];
    return static_cast<double>(sum) * scale * other.scale;
  }

  std::vector<int64_t> values;
  float scale = ir::least_scale;
};

// The kernels' form of an operand. Its source has a random type and order, and NaN in its gaps.
class KernelOperand {
 public:
  KernelOperand(const PlainRows& rows, int levels, bool in_panels, ElementType type, Dice& dice) {
    cpu::int8::Quantising job{
        .rows = std::ssize(rows), .depth = std::ssize(rows[0]), .levels = levels, .type = type};
    const bool lies_by_rows = dice.one_in(2);
    job.row_stride = lies_by_rows ? job.depth + dice.between(0, 3) : 1;
    job.depth_stride = lies_by_rows ? 1 : job.rows + dice.between(1, 3);
    const std::vector<std::byte> source = stored(rows, job);

    const int64_t room = in_panels ? round_up(job.rows, cpu::int8::panel_rows) : job.rows;
    row_bytes_ = round_up(job.depth, ir::rotation_block) + cpu::int8::step_bytes;
    values_.assign(static_cast<size_t>(room * row_bytes_), std::byte{0xFF});
    scales_.assign(static_cast<size_t>(room), NAN);
    job.source = source.data();
    job.values = values_.data();
    job.in_panels = in_panels;
    job.row_bytes = row_bytes_;
    job.scales = scales_.data();
    const runtime::Buffer scratch(cpu::int8::scratch_bytes(job), "scratch");
    // In two slices, the later one first.
    const int64_t cut = dice.one_in(2) ? 0 : dice.below(job.rows);
    cpu::int8::quantise(job.with_rows(cut, job.rows - cut), scratch.data());
    cpu::int8::quantise(job.with_rows(0, cut), scratch.data());
  }

  cpu::int8::Quantised view() const {
    return {.values = values_.data(), .row_bytes = row_bytes_, .scales = scales_.data()};
  }

 private:
  static std::vector<std::byte> stored(const PlainRows& rows, const cpu::int8::Quantising& job) {
    const auto place = [&](int64_t row, int64_t k) {
      return static_cast<size_t>((row * job.row_stride + k * job.depth_stride) * size_of(job.type));
    };
    const auto element_bytes = static_cast<size_t>(size_of(job.type));
    std::vector<std::byte> bytes(place(job.rows - 1, job.depth - 1) + element_bytes, std::byte{0xFF});
    for (int64_t row = 0; row < job.rows; ++row) {
      for (int64_t k = 0; k < job.depth; ++k) {
        const float value = rows[static_cast<size_t>(row)][static_cast<size_t>(k)];
        const auto store = [&](auto element) {
          std::memcpy(&bytes[place(row, k)], &element, sizeof(element));
        };
        if (job.type == ElementType::f32) store(value);
        if (job.type == ElementType::bf16) store(BFloat16::nearest(value));
        if (job.type == ElementType::f16) store(Float16::nearest(value));
      }
    }
    return bytes;
  }

  std::vector<std::byte> values_;
  std::vector<float> scales_;
  int64_t row_bytes_ = 0;
};

bool is_all_finite(const std::vector<float>& row) {
  return std::ranges::all_of(row, [](float value) { return std::isfinite(value); });
}

void expect_int8_product(const PlainRows& a, const PlainRows& b, int levels, ElementType type, Dice& dice) {
  constexpr float factor = 48;
  constexpr float before = 3;
  const KernelOperand for_a(a, levels, /*in_panels=*/false, type, dice);
  const KernelOperand for_b(b, levels, /*in_panels=*/true, type, dice);
  const size_t stride = b.size() + 1;
  std::vector<float> c(a.size() * stride, before);
  const bool adds = dice.one_in(2);
  cpu::int8::multiply({.rows = std::ssize(a),
                       .columns = std::ssize(b),
                       .depth = round_up(std::ssize(a[0]), ir::rotation_block),
                       .a = for_a.view(),
                       .b = for_b.view(),
                       .c = c.data(),
                       .c_stride = static_cast<int64_t>(stride),
                       .factor = factor,
                       .adds = adds});

  std::vector<RoundedRow> columns;
  for (const std::vector<float>& row : b) columns.emplace_back(row, levels);
  for (size_t m = 0; m < a.size(); ++m) {
    const RoundedRow row(a[m], levels);
    ASSERT_EQ(c[m * stride + b.size()], before) << "past the end of row " << m;
    for (size_t n = 0; n < b.size(); ++n) {
      const float got = c[m * stride + n];
      const double wanted = row.times(columns[n]) * factor + (adds ? before : 0);
      // Each block of the depth is rounded to f32 by itself, and they may cancel. One wrong level shows.
      const double allowed = 4e-6 * std::abs(wanted) + 0.2 * factor * row.scale * columns[n].scale;
      ASSERT_TRUE(std::abs(got - wanted) <= allowed) << got << " for " << wanted << " at " << m << ", " << n;
    }
  }
}

constexpr std::array source_types{ElementType::f32, ElementType::bf16, ElementType::f16};

TEST(Int8Kernels, EqualPlainLoopsInAnySizeTypeAndOrder) {
  constexpr int64_t most_work = 150'000;
  constexpr int64_t most_elements = 20'000;
  for (uint64_t seed = 0; seed < 42 && !HasFailure(); ++seed) {
    Dice dice(seed);
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t depth = 0;
    do {
      rows = dice.between(1, dice.pick<int64_t>({3, 20, 110, 700}));
      columns = dice.between(1, dice.pick<int64_t>({3, 70, 330}));
      depth = dice.pick<int64_t>({64, 128, dice.between(1, 200), dice.between(2000, 4300)});
    } while (rows * columns * round_up(depth, 64) > most_work || (rows + columns) * depth > most_elements);
    SCOPED_TRACE(text("seed ", seed, ": ", rows, " x ", columns, " x ", depth));
    const PlainRows a = random_whole_rows(rows, depth, dice);
    const PlainRows b = random_whole_rows(columns, depth, dice);
    expect_int8_product(a, b, seed % 2 == 0 ? all_levels : levels_for_narrow_sums, source_types[seed % 3],
                        dice);
  }
}

// Sizes that cross the kernels' blocks of A's rows, of B's, and of the depth, and fill their widest tiles.
TEST(Int8Kernels, CrossTheEdgesOfBlocks) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    for (const auto& [rows, columns, depth] :
         {std::array{590, 2, 9}, {1, 290, 9}, {17, 81, 70}, {1, 3, 4200}}) {
      Dice dice(seed);
      const PlainRows a = random_whole_rows(rows, depth, dice);
      const PlainRows b = random_whole_rows(columns, depth, dice);
      expect_int8_product(a, b, levels_for_narrow_sums, ElementType::bf16, dice);
    }
  }
}

// The first value of a block rotates into all of it, so every level is the highest or the lowest.
TEST(Int8Kernels, NeitherSaturateNorOverflow) {
  constexpr size_t depth = 140'000;
  static_assert(depth * all_levels * all_levels > std::numeric_limits<int32_t>::max());
  PlainRows rows(2, std::vector<float>(depth));
  for (size_t k = 0; k < depth; k += ir::rotation_block) {
    rows[0][k] = 1;
    rows[1][k] = -1;
  }
  Dice dice(1);
  for (const int levels : {all_levels, levels_for_narrow_sums})
    expect_int8_product(rows, rows, levels, ElementType::f32, dice);
}

// With AVX2, 16 products are added in 16 bits where they surely fit: of 45 levels each they just do, and of
// 46 they do not. The last block has each row's peak.
TEST(Int8Kernels, AddInShortSumsOnlyWhereTheyFit) {
  Dice dice(1);
  for (const auto& [rows, columns] : {std::array{29, 70}, {55, 64}}) {
    PlainRows a = random_whole_rows(rows, 5 * ir::rotation_block, dice);
    PlainRows b = random_whole_rows(columns, 5 * ir::rotation_block, dice);
    expect_int8_product(a, b, levels_for_narrow_sums, ElementType::f32, dice);

    for (PlainRows* operand : {&a, &b}) {
      for (std::vector<float>& row : *operand) {
        std::ranges::fill(row, 0.0F);
        const float sign = dice.one_in(2) ? 1 : -1;
        const std::array<float, 5> levels{45, 46, dice.one_in(30) ? 47.0F : 44.0F, 1, 90};
        for (size_t block = 0; block < levels.size(); ++block)
          row[block * ir::rotation_block] = sign * levels[block];
      }
    }
    expect_int8_product(a, b, levels_for_narrow_sums, ElementType::f32, dice);
  }
}

TEST(Int8Kernels, TakeZerosOutliersAndHugeAndTinyValues) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    Dice dice(seed);
    PlainRows a = random_whole_rows(4, 100, dice);
    PlainRows b = random_whole_rows(3, 100, dice);
    std::ranges::fill(a[0], 0.0F);
    a[1][7] = 30'000;
    std::ranges::fill(a[2], 0x1p127F);
    for (float& value : a[3]) value *= 0x1p100F;
    for (std::vector<float>& row : b) {
      for (float& value : row) value *= 0x1p-100F;
    }
    std::ranges::fill(b[0], 0.0F);
    if (seed % 2 == 0) std::swap(a, b);
    expect_int8_product(a, b, levels_for_narrow_sums, ElementType::f32, dice);
  }
}

TEST(Int8Kernels, NanAndInfinityReachJustTheirRowOrColumn) {
  constexpr size_t count = 19;
  constexpr int64_t depth = 128;
  for (uint64_t seed = 0; seed < 18; ++seed) {
    Dice dice(seed);
    const auto operand = [&] {
      PlainRows rows = random_whole_rows(count, depth, dice);
      std::ranges::fill(rows[1], 0.0F);
      std::vector<float>& spoilt = rows[static_cast<size_t>(dice.between(0, count - 1))];
      const auto k = static_cast<size_t>(dice.between(0, depth - 1));
      spoilt[k] = dice.pick<float>({NAN, -NAN, INFINITY, -INFINITY});
      return rows;
    };
    const PlainRows a = operand();
    const PlainRows b = operand();
    const KernelOperand for_a(a, levels_for_narrow_sums, /*in_panels=*/false, source_types[seed % 3], dice);
    const KernelOperand for_b(b, levels_for_narrow_sums, /*in_panels=*/true, source_types[seed % 3], dice);
    std::vector<float> c(count * count);
    cpu::int8::multiply({.rows = count,
                         .columns = count,
                         .depth = depth,
                         .a = for_a.view(),
                         .b = for_b.view(),
                         .c = c.data(),
                         .c_stride = count});
    for (size_t i = 0; i < c.size(); ++i) {
      const bool is_finite = is_all_finite(a[i / count]) && is_all_finite(b[i % count]);
      ASSERT_EQ(std::isfinite(c[i]), is_finite) << "seed " << seed << ", element " << i;
    }
  }
}

}  // namespace
}  // namespace graft::test
