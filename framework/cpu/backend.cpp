#include "framework/cpu/backend.h"

#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "framework/cpu/attention/attention_stage.h"
#include "framework/cpu/convolution/convolution_stage.h"
#include "framework/cpu/i64/lane_stage.h"
#include "framework/cpu/int8/product_stage.h"
#include "framework/cpu/int8/quantise_stage.h"
#include "framework/cpu/matmul/matmul_stage.h"
#include "framework/cpu/target.h"
#include "framework/cpu/vector/marked_rows.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/vector/tile_stage.h"
#include "framework/cpu/vector/transposed_copy.h"
#include "framework/ir/integers.h"
#include "framework/ir/matmul.h"
#include "framework/runtime/sanitizer.h"
#include "framework/runtime/threads.h"

namespace graft::cpu {
namespace {

std::unique_ptr<runtime::Stage> make_loop(const runtime::Nest& nest, const ir::ClosedFunction& code,
                                          const runtime::Slicing& slicing) {
  if (ir::needs_64_bits(nest.front(), code.nodes)) return make_lane_stage(nest.front(), code.nodes);

  const std::set unstored(code.function.locals.begin(), code.function.locals.end());
  TileProgram program = build_tile_program(nest, code.nodes, unstored);
  if (std::unique_ptr<runtime::Stage> copy = make_transposed_copy(program)) return copy;

  std::unique_ptr<runtime::Stage> machine_code = make_machine_code_stage(program, slicing);
  // A sanitizer can watch machine code being made, but not being run.
  if (machine_code != nullptr && !runtime::is_sanitized) return machine_code;
  return make_tile_stage(std::move(program));
}

std::unique_ptr<runtime::Stage> make_vector_stage(const ir::ClosedFunction& code,
                                                  const runtime::Slicing& slicing) {
  runtime::Nest nest;
  for (const ir::Statement& statement : code.function.body)
    nest.push_back(std::get<ir::Assignment>(statement));
  const std::optional<MarkedNest> marked = split_by_marks(nest, code.nodes);
  if (!marked) return make_loop(nest, code, slicing);

  runtime::Slicing row_by_row = slicing;
  row_by_row.counts = {1};
  return choose_by_marks(marked->marks, make_loop(marked->with_mark, code, row_by_row),
                         make_loop(marked->without_mark, code, row_by_row));
}

class CpuBackend : public runtime::Backend {
 public:
  std::unique_ptr<runtime::Stage> make_stage(const ir::ClosedFunction& code,
                                             const runtime::Slicing& slicing) const override {
    const auto& first = std::get<ir::Assignment>(code.function.body.front());
    if (first.engine == ir::Engine::quantise) return make_quantise_stage(code);
    if (const auto matmul = ir::as_matmul(first); matmul && matmul->scales)
      return make_int8_product_stage(first, code.nodes, slicing);
    if (first.engine == ir::Engine::vector) return make_vector_stage(code, slicing);
    if (first.engine == ir::Engine::matmul) return make_matmul_stage(first, code.nodes, slicing);
    if (first.engine == ir::Engine::attention) return make_attention_stage(code, slicing, *this);

    // A primitive is made for one number of threads.
    const runtime::LibraryThreads threads(slicing.library_threads);
    return make_convolution_stage(first, slicing);
  }

  void join(ir::Accumulator accumulator, std::span<float> target, float* partial) const override {
    const TileOps& ops = tile_ops();
    const Strided out{.data = target.data(), .row_stride = 1, .column_stride = 1};
    const Tile values{.data = partial, .step = ops.lanes};
    ops.accumulate(accumulator)(out, values, {.rows = 1, .columns = std::ssize(target)});
  }

  runtime::FloatSettings flushing_settings() const override { return cpu::flushing_settings(); }

  runtime::FloatSettings exchange_float_settings(runtime::FloatSettings settings) const override {
    return cpu::exchange_float_settings(settings);
  }
};

}  // namespace

const runtime::Backend& backend() {
  // Never destroyed: a program may still run a routine from the destructor of one of its own globals.
  static const auto* const instance = new CpuBackend;
  return *instance;
}

}  // namespace graft::cpu
