#include "framework/cpu/attention/strip_code.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "framework/base/rounding.h"
#include "framework/cpu/attention/tiling.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/ir/matmul.h"
#include "framework/ir/visit.h"
#include "framework/runtime/buffer.h"

namespace graft::cpu::attention {
namespace {

constexpr int64_t float_bytes = sizeof(float);

class StripCompiler {
 public:
  StripCompiler(const StripSource& source, int64_t queries)
      : source_(source),
        spans_(spans_of_squares(source.passes, source.code.function)),
        strip_{.queries = queries,
               .keys = source.form.keys(),
               .has_few_queries = source.form.has_few_queries(),
               .views = StripViews(source.form, source.code, queries)} {}

  StripCode compile() && {
    for (const Pass& pass : source_.passes) {
      for (const runtime::Nest* nest : {&pass.rows, &pass.scores, &pass.pointwise, &pass.sums}) {
        for (const ir::Assignment& statement : *nest) prepare_target(statement);
      }
    }
    for (size_t pass = 0; pass < source_.passes.size(); ++pass) add_pass(pass);
    lay_out_scratch();
    return std::move(strip_);
  }

 private:
  size_t view_of(const ir::Access& access, const ir::Assignment& statement) {
    return strip_.views.view_of(access, statement.space);
  }

  // A square stays in registers if only one loop names it, and in a chunk if only one pass does.
  View::Home home_of_local(ir::NodeId node) const {
    const auto span = spans_.find(node);
    const bool is_row = span == spans_.end();
    if (is_row || span->second.crosses_passes) return View::Home::strip;
    if (!span->second.meets_product) return View::Home::registers;
    return strip_.has_few_queries ? View::Home::strip : View::Home::chunk;
  }

  void prepare_target(const ir::Assignment& statement) {
    const size_t view = view_of(statement.target, statement);
    if (strip_.views[view].home != View::Home::operand)
      strip_.views[view].home = home_of_local(statement.target.node);
    const bool is_shared = source_.form.is_shared(statement.target);
    if (is_shared) {
      const int64_t copy_elements = source_.code.nodes[statement.target.node].elements() / source_.parts;
      strip_.views[view].address.add(ir::Index::iterator(statement.space.size()), copy_elements);
    }
    if (!statement.reset || ir::attention_step(statement) == ir::AttentionStep::scores) return;
    const auto neutral = static_cast<float>(ir::accumulator_info(statement.accumulator).neutral);
    strip_.resets.push_back({.view = view, .neutral = neutral, .is_shared = is_shared});
  }

  void add_pass(size_t number) {
    const Pass& pass = source_.passes[number];
    StripCode::CompiledPass compiled;
    compiled.rows = compile_loop(to_loops(pass.rows), {1});
    for (const ir::Assignment& product : pass.scores) compiled.scores.push_back(compile_product(product));
    runtime::Nest pointwise = to_loops(pass.pointwise);
    if (!strip_.has_few_queries) compiled.transpositions = read_transposed(pointwise);
    compiled.pointwise = compile_loop(pointwise, tile_counts());
    for (const ir::Assignment& product : pass.sums) compiled.sums.push_back(compile_product(product));
    if (source_.hidden != nullptr) {
      for (const HiddenKeys::Operand& operand : source_.hidden->assumed_moderate(number))
        compiled.assumed_moderate.push_back(strip_.views.view_of(operand.access, operand.space));
    }
    for (StripCode::Product& product : compiled.scores) choose_fetches(product);
    for (StripCode::Product& product : compiled.sums) choose_fetches(product);
    strip_.passes.push_back(std::move(compiled));
  }

  void choose_fetches(StripCode::Product& product) {
    for (const size_t view : {product.by_key, product.by_query}) {
      if (fetched_.insert(view).second) product.fetched.push_back(view);
    }
  }

  std::vector<int64_t> tile_counts() const {
    if (strip_.keys % tile_keys == 0) return {tile_keys};
    return {tile_keys, strip_.keys % tile_keys};
  }

  runtime::Nest to_loops(const runtime::Nest& statements) {
    runtime::Nest loops;
    for (const ir::Assignment& statement : statements) loops.push_back(strip_.views.to_loop(statement));
    return loops;
  }

  std::vector<StripCode::Transposition> read_transposed(runtime::Nest& loops) {
    std::map<size_t, size_t> copies;
    for (ir::Assignment& loop : loops) {
      ir::map(loop.value, [&](ir::Expr& expr) {
        const auto node = static_cast<size_t>(expr.access.node);
        if (!expr.is_load() || node < strip_.views.first_view_node()) return;
        const size_t number = node - strip_.views.first_view_node();
        const View& view = strip_.views[number];
        if (view.key_stride != 1 || view.query_stride <= 1 || size_of(view.type) != float_bytes) return;
        if (!copies.contains(number)) copies[number] = strip_.views.add_copy_of(number);
        expr.access = strip_.views.access_to(copies.at(number));
      });
    }
    std::vector<StripCode::Transposition> transpositions;
    for (const auto [from, to] : copies) transpositions.push_back({.from = from, .to = to});
    return transpositions;
  }

  std::unique_ptr<runtime::Stage> compile_loop(const runtime::Nest& loops, std::vector<int64_t> counts) {
    if (loops.empty()) return nullptr;
    ir::ClosedFunction function{.nodes = strip_.views.nodes(),
                                .function = {.body = {loops.begin(), loops.end()}}};
    for (size_t view = 0; view < strip_.views.all().size(); ++view) {
      if (strip_.views[view].home == View::Home::registers)
        function.function.locals.push_back(strip_.views.access_to(view).node);
    }
    const runtime::Slicing slicing{.counts = std::move(counts),
                                   .parts = source_.slicing.parts,
                                   .may_generate_code = source_.slicing.may_generate_code};
    std::unique_ptr<runtime::Stage> loop = source_.backend.make_stage(function, slicing);
    passing_bytes_ = std::max(passing_bytes_, loop->scratch_bytes);
    if (!loop->implementation.empty()) strip_.implementation = loop->implementation;
    return loop;
  }

  StripCode::Product compile_product(const ir::Assignment& statement) {
    const auto [a, b] = ir::matmul_operands(statement.value);
    StripCode::Product product{.step = ir::attention_step(statement),
                               .factor = static_cast<float>(statement.value.right().number),
                               .skips_zero_weights = ir::skips_zero_weights(statement)};
    const int64_t width = statement.space.back();
    if (product.step == ir::AttentionStep::scores) {
      product.square = view_of(statement.target, statement);
      product.by_key = view_of(a, statement);
      product.by_query = view_of(b, statement);
      product.adds = !statement.reset;
      if (strip_.has_few_queries) {
        leave_room_for({.rows = strip_.queries, .columns = strip_.keys, .depth = width});
      } else {
        product.packed_offset = take(round_up(strip_.queries, floats_in_line) * width * float_bytes);
      }
      return product;
    }
    const bool is_to_keys = product.step == ir::AttentionStep::to_keys;
    product.square = view_of(a, statement);
    product.by_key = view_of(is_to_keys ? statement.target : b, statement);
    product.by_query = view_of(is_to_keys ? b : statement.target, statement);

    // Any of the sizes may be any of the product's.
    const int64_t longest = std::max({width, strip_.queries, longest_chunk});
    leave_room_for({.rows = longest, .columns = longest, .depth = longest});
    return product;
  }

  // For a product of these sizes, either of whose factors may be transposed.
  void leave_room_for(Gemm largest) {
    const Factor transposed{.row_stride = 1, .column_stride = std::max(largest.rows, largest.depth)};
    for (const Factor& left : {transposed, transposed.transposed()}) {
      for (const Factor& right : {transposed, transposed.transposed()}) {
        largest.a = left;
        largest.b = right;
        passing_bytes_ = std::max(passing_bytes_, scratch_floats(largest) * float_bytes);
      }
    }
  }

  int64_t take(int64_t bytes) {
    return std::exchange(strip_.offsets.end, strip_.offsets.end + round_up(bytes, runtime::alignment));
  }

  void lay_out_scratch() {
    StripViews& views = strip_.views;
    for (size_t number = 0; number < views.all().size(); ++number) {
      View& view = views[number];
      if (view.home != View::Home::strip && view.home != View::Home::chunk) continue;
      const int64_t keys =
          view.home == View::Home::strip ? strip_.keys : std::min(strip_.keys, longest_chunk);
      view.offset = take(std::max(view.key_stride * keys, view.query_stride * strip_.queries) * float_bytes);
    }
    strip_.offsets.table = take(static_cast<int64_t>(views.nodes().size() * sizeof(runtime::Memory)));
    strip_.offsets.point = take(views.nodes()[views.point_node()].bytes());
    strip_.offsets.starts = take(views.nodes()[views.starts_node()].bytes());
    strip_.offsets.passing = take(passing_bytes_);
  }

  const StripSource& source_;
  std::map<ir::NodeId, Span> spans_;
  StripCode strip_;
  std::set<size_t> fetched_;
  int64_t passing_bytes_ = 0;
};

}  // namespace

StripCode compile_strip(const StripSource& source, int64_t queries) {
  return StripCompiler(source, queries).compile();
}

}  // namespace graft::cpu::attention
