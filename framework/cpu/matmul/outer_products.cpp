// A product as sums of outer products, in blocks that fit the caches.
//
//   for each block of A, which stays in the L2 cache:
//     for each few columns of B:        copy them into panels as wide as a tile
//       for each strip of A's rows:     ask for what comes next; multiply the strip by each panel
//
// So B, which is usually a weight, comes from memory once and just before its turn. That matters: lines on
// their way from memory hold the same few buffers as those that a tile loads from the L2 cache.
//
// A narrow factor is widened by its copy. In a product of bf16, both copies hold pairs along the depth, and
// each step of a kernel takes a pair. The depths of blocks here count such steps.

#include "framework/cpu/matmul/outer_products.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/copies.h"
#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu {
namespace {

// The sizes of blocks. They do not go by the cache's own, so that the bits of a result do not either.

// A whole number of tiles of every height.
constexpr int64_t strip_rows = 48;
// B is copied again for each block of A's rows, and C is read and written again for each block of the depth.
constexpr int64_t most_block_rows = 12 * strip_rows;
constexpr int64_t deepest_block = 576;
constexpr int64_t most_floats_of_a = 128 * 1024;
// B's columns go in multiples of this, the widest panel. Shallow ones go many at a time, so that C is written
// in long runs.
constexpr int64_t column_unit = 64;
constexpr int64_t most_floats_of_b = deepest_block * column_unit;
// Few rows are through with their columns soon, and B comes quicker in long runs.
constexpr int64_t most_floats_of_b_in_place = 96 * 1024;

// Fewer rows of A do not repay a copy of B, nor fewer columns of B one of a transposed A.
constexpr int64_t fewest_rows_to_copy_b = 96;
constexpr int64_t fewest_columns_to_copy_a = 96;
// Where B's rows start within cache lines, each load takes two, and the copy pays sooner.
constexpr int64_t fewest_rows_to_align_b = 24;
// Asking for an element early pays only if it then takes part in this many multiply-adds.
constexpr int64_t fewest_uses_to_look_ahead = 96;
// Rows that are read in place, each in a page of its own, come sooner by the processor's own prefetcher.
constexpr int64_t floats_in_page = 1024;

int64_t depth_of_step(const Gemm& gemm) { return gemm.rounds_to_bf16 ? 2 : 1; }
int64_t steps_of(const Gemm& gemm) { return gemm.rounds_to_bf16 ? divide_up(gemm.depth, 2) : gemm.depth; }

// These two do not go by the factors' types, so that the blocks do not, nor the bits of the result.
bool pays_to_copy_a(const Gemm& gemm) {
  return gemm.rounds_to_bf16 || (gemm.a.is_transposed() && gemm.columns >= fewest_columns_to_copy_a);
}

bool pays_to_copy_b(const Gemm& gemm) {
  if (gemm.rounds_to_bf16) return true;
  const bool is_aligned = gemm.b.row_stride % floats_in_line == 0;
  return gemm.b.is_transposed() || gemm.rows >= (is_aligned ? fewest_rows_to_copy_b : fewest_rows_to_align_b);
}

class OuterProducts {
 public:
  OuterProducts(const Gemm& gemm, float* scratch)
      : copies_a_(pays_to_copy_a(gemm) || gemm.a.is_narrow()),
        copies_b_(pays_to_copy_b(gemm)),
        has_small_b_(!copies_b_ && gemm.depth * gemm.columns <= most_floats_of_small_b),
        streams_b_(!copies_b_ && !has_small_b_ && gemm.b.row_stride >= floats_in_page),
        block_rows_(even_part(gemm.rows, most_block_rows, strip_rows)),
        block_steps_(even_part(steps_of(gemm), most_steps(gemm), floats_in_line)),
        width_(std::min(most_columns(), round_up(gemm.columns, column_unit))),
        packed_b_(scratch),
        packed_a_(scratch + block_steps_ * (copies_b_ ? width_ : column_unit)) {}

  void multiply(const Gemm& gemm) const {
    const int64_t block_depth = block_steps_ * depth_of_step(gemm);
    for (int64_t m = 0; m < gemm.rows; m += block_rows_) {
      const Gemm rows = gemm.with_rows(m, block_rows_);
      for (int64_t k = 0; k < gemm.depth; k += block_depth) {
        Gemm next = rows.with_depth(k + block_depth, block_depth);
        if (next.is_empty()) next = gemm.with_rows(m + block_rows_, block_rows_).with_depth(0, block_depth);
        multiply_block(rows.with_depth(k, block_depth), next);
      }
    }
  }

 private:
  // In a factor that is read in place, each step of the depth may lead to another page. The TLB holds few
  // pages, and the processor's own prefetcher follows fewer still.
  int64_t most_steps(const Gemm& gemm) const {
    constexpr int64_t for_small_b = 256;
    constexpr int64_t for_tlb = 128;
    constexpr int64_t for_prefetcher = 64;
    const int64_t for_l2 =
        std::min(deepest_block, most_floats_of_a / block_rows_ / floats_in_line * floats_in_line);
    if (gemm.rounds_to_bf16) return for_l2;
    if (streams_b_ || (gemm.a.is_transposed() && !pays_to_copy_a(gemm))) return for_prefetcher;
    if (has_small_b_) return for_small_b;
    if (!gemm.b.is_transposed() && gemm.rows < fewest_rows_to_copy_b) return for_tlb;
    return for_l2;
  }

  int64_t most_columns() const {
    const int64_t floats = copies_b_ ? most_floats_of_b : most_floats_of_b_in_place;
    return floats / block_steps_ / column_unit * column_unit;
  }

  void multiply_block(const Gemm& block, const Gemm& next_block) const {
    for (int64_t n = 0; n < block.columns; n += width_) {
      const Gemm columns = block.with_columns(n, width_);
      const bool is_last = n + width_ >= block.columns;
      const Gemm next_columns =
          is_last ? next_block.with_columns(0, width_) : block.with_columns(n + width_, width_);

      // The last strip takes along the rows that would be slow as a strip of their own.
      const int64_t strips = std::max<int64_t>((block.rows + strip_rows / 2) / strip_rows, 1);
      const auto strip = [&](int64_t i) {
        return columns.with_rows(i * strip_rows, i == strips - 1 ? block.rows : strip_rows);
      };
      for (int64_t i = 0; i < strips; ++i) {
        Lookahead ahead;
        // Few rows gain nothing from asking for a small B, unless its runs are as short as narrow ones.
        if ((!has_small_b_ && !streams_b_) || block.b.is_narrow())
          ahead.add_share(next_columns.b, next_columns.depth, next_columns.columns, i, strips);
        if (i + 1 == strips) {
          ask_for_strip(next_columns.with_rows(0, strip_rows), /*has_new_a=*/is_last, ahead);
        } else {
          ask_for_strip(strip(i + 1), /*has_new_a=*/n == 0, ahead);
        }

        Gemm part = strip(i);
        if (copies_a_) part.a = copy_of_a(part, i * strip_rows, /*is_new=*/n == 0);
        multiply_strip(part, /*is_first=*/i == 0, ahead);
      }
    }
  }

  void ask_for_strip(const Gemm& strip, bool has_new_a, Lookahead& ahead) const {
    if (has_small_b_) return;
    if (strip.depth >= fewest_uses_to_look_ahead) ahead.add(strip.result(), strip.rows, strip.columns);
    if (has_new_a && strip.columns >= column_unit) ahead.add(strip.a, strip.rows, strip.depth);
  }

  Factor copy_of_a(const Gemm& strip, int64_t first_row, bool is_new) const {
    const int64_t stride = spread_stride(steps_of(strip));
    float* const to = packed_a_ + first_row * stride;
    const MatrixCopy copy{
        .from = strip.a, .rows = strip.rows, .columns = strip.depth, .to = to, .to_stride = stride};
    if (is_new && strip.rounds_to_bf16) {
      copy_as_pairs(copy, Pairing::columns);
    } else if (is_new) {
      kernels_.copy(copy);
    }
    return {.data = to, .row_stride = stride, .column_stride = 1};
  }

  // The first strip makes the copies of B.
  void multiply_strip(const Gemm& strip, bool is_first, Lookahead& ahead) const {
    const int64_t tiles =
        divide_up(strip.rows, kernels_.outer_rows) * divide_up(strip.columns, kernels_.outer_columns);
    ahead.spread_over(tiles * steps_of(strip));
    for (int64_t n = 0; n < strip.columns; n += kernels_.outer_columns) {
      Gemm panel = strip.with_columns(n, kernels_.outer_columns);
      float* const packed = copies_b_ ? packed_b_ + n * steps_of(strip) : packed_b_;
      // A panel that ends within a vector is always copied, so that the kernel may read the whole vector.
      const bool is_readable = !panel.b.is_narrow() && panel.columns % kernels_.lanes == 0;
      if (panel.rounds_to_bf16) {
        multiply_pairs(panel, packed, is_first, ahead);
      } else if (!copies_b_ && is_readable) {
        kernels_.outer_panel(panel, ahead);
      } else if (is_first || !copies_b_) {
        kernels_.pack_and_multiply(panel, packed, ahead);
      } else {
        panel.b = packed_panel(packed, panel.columns, kernels_.lanes);
        kernels_.outer_panel(panel, ahead);
      }
    }
  }

  void multiply_pairs(Gemm panel, float* packed, bool is_first, Lookahead& ahead) const {
    const Factor pairs = packed_panel(packed, panel.columns, kernels_.lanes);
    const MatrixCopy copy{.from = panel.b,
                          .rows = panel.depth,
                          .columns = panel.columns,
                          .to = packed,
                          .to_stride = pairs.row_stride};
    if (is_first) copy_as_pairs(copy, Pairing::rows);
    panel.b = pairs;
    panel.depth = steps_of(panel);
    kernels_.pair_panel(panel, ahead);
  }

  const GemmKernels& kernels_ = gemm_kernels();
  bool copies_a_;
  bool copies_b_;
  bool has_small_b_;
  bool streams_b_;  // It is left to the processor's own prefetcher.
  int64_t block_rows_;
  int64_t block_steps_;
  int64_t width_;  // The columns of B that are copied at a time.
  float* packed_b_;
  float* packed_a_;
};

}  // namespace

int64_t scratch_for_outer_products(const Gemm& gemm) {
  const int64_t depth = round_up(std::min(steps_of(gemm), deepest_block), floats_in_line);
  const int64_t b = std::min(depth * round_up(gemm.columns, column_unit), most_floats_of_b);
  if (!gemm.a.is_transposed() && !gemm.a.is_narrow() && !gemm.rounds_to_bf16) return b;
  const int64_t rows = std::min(gemm.rows, most_block_rows);
  return b + std::min(rows * depth, most_floats_of_a) + rows * floats_in_line;
}

void multiply_by_outer_products(const Gemm& gemm, float* scratch) {
  OuterProducts(gemm, scratch).multiply(gemm);
}

}  // namespace graft::cpu
