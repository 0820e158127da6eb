// A product as sums of outer products, in blocks that fit the caches.
//
//   for each block of B:            copy it into panels as wide as a tile, which stay in the L2 cache
//     for each strip of A's rows:   ask for the next strip, and for some of the next block
//       for each panel:             multiply the strip by it, a tile at a time

#include "framework/cpu/matmul/outer_products.h"

#include <algorithm>

#include "framework/base/rounding.h"
#include "framework/cpu/caches.h"
#include "framework/cpu/matmul/kernels.h"

namespace graft::cpu {
namespace {

// A whole number of tiles of every height.
constexpr int64_t strip_rows = 48;
// The last strip takes along up to this many more, which would be slow as a strip of their own.
constexpr int64_t most_rows_left_over = strip_rows / 2;
// C is read and written once for each block of the depth, so blocks are deep where they can be.
constexpr int64_t deepest_block = 384;
// Fewer rows of A do not repay a copy of B, nor fewer columns of B one of a transposed A.
constexpr int64_t fewest_uses_of_copy = 96;
// Asking for an element early pays only if it then takes part in this many multiply-adds.
constexpr int64_t fewest_uses_to_look_ahead = 96;
// The next block of B is asked for during the last strips, so that it does not crowd the cache for long.
constexpr int64_t strips_that_look_ahead = 4;
// Rows that are read in place, each in a page of its own, come sooner by the processor's own prefetcher.
constexpr int64_t floats_in_page = 1024;

// A block of B shares the L2 cache with the next one, and with strips of A and C. This sets only its width,
// so the bits of the result do not depend on the cache.
int64_t most_floats_in_block() {
  constexpr int64_t blocks_in_cache = 3;
  constexpr int64_t least = deepest_block * 64;  // One panel of the widest tiles.
  constexpr int64_t most = deepest_block * 256;  // Wider ones are no faster.
  static const int64_t floats = caches().l2_bytes / blocks_in_cache / int64_t{sizeof(float)};
  return std::clamp(floats, least, most);
}

class OuterProducts {
 public:
  OuterProducts(const Gemm& gemm, float* scratch)
      : kernels_(gemm_kernels()),
        copies_a_(gemm.a.is_transposed() && gemm.columns >= fewest_uses_of_copy),
        copies_b_(gemm.b.is_transposed() || gemm.rows >= fewest_uses_of_copy),
        streams_b_(!copies_b_ && gemm.b.row_stride >= floats_in_page) {
    block_depth_ = even_part(gemm.depth, most_depth(gemm), quad);
    const int64_t panels = most_floats_in_block() / (block_depth_ * kernels_.outer_columns);
    block_columns_ = even_part(gemm.columns, panels * kernels_.outer_columns, kernels_.outer_columns);
    packed_b_ = scratch;
    packed_a_ = scratch + block_depth_ * block_columns_;
  }

  void multiply(const Gemm& gemm) const {
    for (int64_t n = 0; n < gemm.columns; n += block_columns_) {
      const Gemm columns = gemm.with_columns(n, block_columns_);
      for (int64_t k = 0; k < gemm.depth; k += block_depth_) {
        Gemm next = columns.with_depth(k + block_depth_, block_depth_);
        if (next.is_empty())
          next = gemm.with_columns(n + block_columns_, block_columns_).with_depth(0, block_depth_);
        multiply_block(columns.with_depth(k, block_depth_), next);
      }
    }
  }

 private:
  // In a transposed A, and in a B that is not copied, each step of the depth may lead to another page. The
  // TLB holds few pages, and the processor's own prefetcher follows fewer still.
  int64_t most_depth(const Gemm& gemm) const {
    constexpr int64_t for_tlb = 128;
    constexpr int64_t for_prefetcher = 64;
    const bool streams_a = gemm.a.is_transposed() && !copies_a_;
    if (streams_a || streams_b_) return for_prefetcher;
    return gemm.a.is_transposed() || !copies_b_ ? for_tlb : deepest_block;
  }

  // A panel that ends within a vector is always copied, so that the kernel may read the whole vector.
  bool is_copied(const Gemm& panel) const { return copies_b_ || panel.columns % kernels_.lanes != 0; }

  void multiply_block(const Gemm& block, const Gemm& next_block) const {
    for (int64_t n = 0; n < block.columns; n += kernels_.outer_columns) {
      const Gemm panel = block.with_columns(n, kernels_.outer_columns);
      if (is_copied(panel)) kernels_.pack_panel(panel, packed_b_ + n * block.depth);
    }

    const int64_t strips = divide_up(std::max<int64_t>(block.rows - most_rows_left_over, 1), strip_rows);
    const auto strip = [&](int64_t i) {
      return i == strips ? Gemm{}
                         : block.with_rows(i * strip_rows, i == strips - 1 ? block.rows : strip_rows);
    };
    const int64_t shares = std::min(strips, strips_that_look_ahead);
    for (int64_t i = 0; i < strips; ++i) {
      Lookahead ahead;
      const int64_t share = i - (strips - shares);
      if (!streams_b_ && share >= 0)
        ahead.add_share(next_block.b, next_block.depth, next_block.columns, share, shares);
      const Gemm next = strip(i + 1);
      if (next.depth >= fewest_uses_to_look_ahead) ahead.add(next.result(), next.rows, next.columns);
      if (next.columns >= fewest_uses_to_look_ahead) ahead.add(next.a, next.rows, next.depth);
      multiply_strip(strip(i), ahead);
    }
  }

  void multiply_strip(Gemm strip, Lookahead& ahead) const {
    if (copies_a_) {
      kernels_.pack_panel({.columns = strip.depth, .depth = strip.rows, .b = strip.a}, packed_a_);
      strip.a = packed(packed_a_, strip.depth);
    }
    const int64_t tiles =
        divide_up(strip.rows, kernels_.outer_rows) * divide_up(strip.columns, kernels_.outer_columns);
    ahead.spread_over(tiles * strip.depth);
    for (int64_t n = 0; n < strip.columns; n += kernels_.outer_columns) {
      Gemm panel = strip.with_columns(n, kernels_.outer_columns);
      if (is_copied(panel)) panel.b = packed(packed_b_ + n * strip.depth, panel.columns);
      kernels_.outer_panel(panel, ahead);
    }
  }

  Factor packed(const float* data, int64_t columns) const {
    return {.data = data, .row_stride = round_up(columns, kernels_.lanes), .column_stride = 1};
  }

  const GemmKernels& kernels_;
  bool copies_a_;
  bool copies_b_;
  bool streams_b_;  // It is left to the processor's own prefetcher.
  int64_t block_depth_ = 0;
  int64_t block_columns_ = 0;
  float* packed_a_ = nullptr;
  float* packed_b_ = nullptr;
};

}  // namespace

int64_t scratch_for_outer_products(const Gemm& gemm) {
  const GemmKernels& kernels = gemm_kernels();
  const int64_t depth = round_up(std::min(gemm.depth, deepest_block), kernels.lanes);
  const int64_t b = std::min(depth * round_up(gemm.columns, kernels.outer_columns), most_floats_in_block());
  const int64_t a = gemm.a.is_transposed() ? (strip_rows + most_rows_left_over) * depth : 0;
  return b + a;
}

void multiply_by_outer_products(const Gemm& gemm, float* scratch) {
  OuterProducts(gemm, scratch).multiply(gemm);
}

}  // namespace graft::cpu
