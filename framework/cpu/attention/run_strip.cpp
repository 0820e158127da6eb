// Runs one strip of queries:
//
//   for each pass:
//     run its rows
//     for each chunk of the visible keys:
//       multiply its scores
//       run its pointwise loop, a tile at a time
//       add its squares' products to their targets

#include "framework/cpu/attention/run_strip.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/cpu/attention/strip_memory.h"
#include "framework/cpu/attention/tiling.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/runtime/overflow.h"

namespace graft::cpu::attention {
namespace {

using Product = StripCode::Product;

class StripRun {
 public:
  StripRun(const StripCode& code, const Strip& strip, const runtime::StageContext& context)
      : code_(code),
        strip_(strip),
        views_(code.views.all()),
        kernels_(gemm_kernels()),
        memory_(code, strip.point, context),
        inner_(memory_.context_of_loops()) {}

  void run() {
    reset_targets();
    runtime::Slice visible = strip_.visible;
    for (size_t number = 0; number < code_.passes.size(); ++number) {
      const StripCode::CompiledPass& pass = code_.passes[number];
      if (pass.rows != nullptr) pass.rows->run(inner_, {.count = 1});
      if (visible.count < code_.keys && !are_moderate(pass.assumed_moderate)) {
        catch_up_on_hidden_keys(number);
        visible = {.count = code_.keys};
      }
      if (!code_.has_few_queries) {
        for (const Product& product : pass.scores) pack_queries(product);
      }
      run_pass(pass, visible);
    }
  }

 private:
  void reset_targets() const {
    for (const StripCode::Reset& reset : code_.resets) {
      if (!reset.is_shared || strip_.is_first_of_task)
        block_kernels().fill(memory_.block_of(reset.view), reset.neutral);
    }
  }

  bool are_moderate(std::span<const size_t> views) const {
    for (const size_t view : views) {
      const bool has_keys = views_[view].key_stride != 0;
      if (has_keys && strip_.moderate_keys[view] == memory_.start_of(view)) continue;
      if (!block_kernels().is_below(memory_.block_of(view), HiddenKeys::moderate)) return false;
      if (has_keys) strip_.moderate_keys[view] = memory_.start_of(view);
    }
    return true;
  }

  // The earlier passes were right to skip them, and add nothing now. But this one needs their squares.
  void catch_up_on_hidden_keys(size_t passes) {
    const int64_t end = strip_.visible.begin + strip_.visible.count;
    for (const StripCode::CompiledPass& pass : std::span(code_.passes).first(passes)) {
      run_pass(pass, {.count = strip_.visible.begin});
      run_pass(pass, {.begin = end, .count = code_.keys - end});
    }
  }

  void run_pass(const StripCode::CompiledPass& pass, runtime::Slice keys) {
    const int64_t end = keys.begin + keys.count;
    for (int64_t first = keys.begin; first < end;) {
      const bool is_last = code_.has_few_queries || end - first <= longest_chunk;
      const runtime::Slice chunk{.begin = first, .count = is_last ? end - first : chunk_keys};
      run_chunk(pass, chunk, is_last);
      first += chunk.count;
    }
  }

  void run_chunk(const StripCode::CompiledPass& pass, runtime::Slice keys, bool is_last) {
    memory_.start_chunk(keys.begin);
    for (const Product& product : pass.scores) {
      if (code_.has_few_queries) {
        multiply_few_scores(product, keys);
      } else {
        multiply_scores(product, keys, is_last);
      }
    }
    for (const auto [from, to] : pass.transpositions) {
      const Factor operand{.data = memory_.at_key(from, keys.begin),
                           .row_stride = 1,
                           .column_stride = views_[from].query_stride};
      kernels_.pack_panel({.columns = code_.queries, .depth = keys.count, .b = operand},
                          memory_.start_of(to));
    }
    for (int64_t done = 0; done < keys.count && pass.pointwise != nullptr; done += tile_keys)
      pass.pointwise->run(inner_,
                          {.begin = keys.begin + done, .count = std::min(tile_keys, keys.count - done)});
    for (const Product& product : pass.sums) add_product(product, keys, is_last);
  }

  void pack_queries(const Product& product) const {
    const Factor by_width = memory_.matrix(product.by_query).transposed();
    const int64_t width = views_[product.by_query].width;
    for (int64_t first = 0; first < code_.queries; first += kernels_.outer_columns) {
      const int64_t columns = std::min(kernels_.outer_columns, code_.queries - first);
      float* const packed = memory_.scratch<float>(product.packed_offset) + first * width;
      kernels_.pack_panel({.columns = columns, .depth = width, .b = by_width.from(0, first)}, packed);
    }
  }

  // A head's rows lie far apart, so the processor does not foresee the next strip's operands.
  Lookahead look_ahead(const Product& product, const Gemm& gemm, bool is_last) const {
    Lookahead ahead;
    if (!is_last || strip_.next_point == nullptr) return ahead;
    for (const size_t view : product.fetched) {
      Factor next = memory_.matrix(view);
      next.data = reinterpret_cast<const float*>(memory_.locate(view, strip_.next_point));
      const int64_t rows = view == product.by_key ? std::min(code_.keys, chunk_keys) : code_.queries;
      if (next.data != memory_.start_of(view)) ahead.add(next, rows, views_[view].width);
    }
    const int64_t tiles =
        divide_up(gemm.rows, kernels_.outer_rows) * divide_up(gemm.columns, kernels_.outer_columns);
    ahead.spread_over(tiles * gemm.depth);
    return ahead;
  }

  void multiply_scores(const Product& product, runtime::Slice keys, bool is_last) const {
    const Gemm gemm{.rows = keys.count,
                    .columns = code_.queries,
                    .depth = views_[product.by_key].width,
                    .a = memory_.matrix(product.by_key, keys.begin),
                    .c = memory_.at_key(product.square, keys.begin),
                    .c_stride = views_[product.square].key_stride,
                    .scale = product.factor,
                    .adds = product.adds};
    Lookahead ahead = look_ahead(product, gemm, is_last);
    for (int64_t n = 0; n < gemm.columns; n += kernels_.outer_columns) {
      Gemm panel = gemm.with_columns(n, kernels_.outer_columns);
      panel.b = {.data = memory_.scratch<float>(product.packed_offset) + n * gemm.depth,
                 .row_stride = round_up(panel.columns, kernels_.lanes),
                 .column_stride = 1};
      kernels_.outer_panel(panel, ahead);
    }
  }

  void multiply_few_scores(const Product& product, runtime::Slice keys) const {
    multiply({.rows = code_.queries,
              .columns = keys.count,
              .depth = views_[product.by_key].width,
              .a = memory_.matrix(product.by_query),
              .b = memory_.matrix(product.by_key, keys.begin).transposed(),
              .c = memory_.at_key(product.square, keys.begin),
              .c_stride = views_[product.square].query_stride,
              .scale = product.factor,
              .adds = product.adds},
             memory_.scratch<float>(code_.offsets.passing));
  }

  void add_product(const Product& product, runtime::Slice keys, bool is_last) const {
    const bool is_to_keys = product.step == ir::AttentionStep::to_keys;
    const Factor square{.data = memory_.at_key(product.square, keys.begin),
                        .row_stride = views_[product.square].key_stride,
                        .column_stride = views_[product.square].query_stride};
    const size_t target = is_to_keys ? product.by_key : product.by_query;
    const Factor c = memory_.matrix(target, keys.begin);
    const Gemm gemm{.rows = is_to_keys ? keys.count : code_.queries,
                    .columns = views_[target].width,
                    .depth = is_to_keys ? code_.queries : keys.count,
                    .a = is_to_keys ? square : square.transposed(),
                    .b = memory_.matrix(is_to_keys ? product.by_query : product.by_key, keys.begin),
                    .c = memory_.at_key(target, keys.begin),
                    .c_stride = c.row_stride,
                    .scale = product.factor,
                    .adds = true};
    if (product.skips_zero_weights) return block_kernels().add_nonzero_products(gemm);
    auto* const passing = memory_.scratch<float>(code_.offsets.passing);
    if (c.is_transposed()) return multiply(transposed(gemm, c.column_stride), passing);
    if (gemm.b.is_transposed() || gemm.columns % kernels_.lanes != 0) return multiply(gemm, passing);

    Lookahead ahead = look_ahead(product, gemm, is_last);
    for (int64_t n = 0; n < gemm.columns; n += kernels_.outer_columns)
      kernels_.outer_panel(gemm.with_columns(n, kernels_.outer_columns), ahead);
  }

  // The same product, for a result that lies column by column.
  static Gemm transposed(Gemm gemm, int64_t c_stride) {
    std::swap(gemm.rows, gemm.columns);
    std::swap(gemm.a, gemm.b);
    gemm.a = gemm.a.transposed();
    gemm.b = gemm.b.transposed();
    gemm.c_stride = c_stride;
    return gemm;
  }

  const StripCode& code_;
  const Strip& strip_;
  const std::vector<View>& views_;
  const GemmKernels& kernels_;
  StripMemory memory_;
  runtime::StageContext inner_;
};

}  // namespace

void run_strip(const StripCode& code, const Strip& strip, const runtime::StageContext& context) {
  try {
    StripRun(code, strip, context).run();
  } catch (const runtime::OverflowFault& fault) {
    const size_t view = static_cast<size_t>(fault.target) - code.views.first_view_node();
    throw runtime::OverflowFault{.target = code.views.all()[view].access.node};
  }
}

}  // namespace graft::cpu::attention
