#include "framework/schedule/pipeline.h"

#include <array>

#include "framework/base/error.h"
#include "framework/base/rounding.h"
#include "framework/base/standard_floats.h"
#include "framework/base/text.h"
#include "framework/compile/passes.h"
#include "framework/ir/verifier.h"
#include "framework/schedule/attention_cost.h"
#include "framework/schedule/passes.h"
#include "framework/schedule/quantised_weights.h"

namespace graft::scheduler {
namespace {

using namespace compile;

template <void (*... steps)(ir::Program&)>
void in_turn(ir::Program& program, const Options& /*options*/) {
  (steps(program), ...);
}

template <void (*step)(ir::Program&, const Machine&)>
void for_machine(ir::Program& program, const Options& options) {
  step(program, options.machine);
}

void lay_out_convolutions(ir::Program& program, const Options& options) {
  choose_layouts(program);
  take_back_convolutions(program, options.machine);
}

void cut_into_chunks(ir::Program& program, const Options& options) {
  compile::ChunkSizes sizes = options.chunks;
  // A quantised weight has fewer bytes to read, so fewer rows can share that cost.
  if (options.precision == Precision::int8) sizes.rows = divide_up(sizes.rows, 2);
  chunk_wide_rows(program, sizes);
}

void tile_attention(ir::Program& program, const Options& options) {
  gather_attention(program, [&](const ir::Extents& space) {
    return cost::strips_leave_threads_idle(space, options.machine);
  });
  share_attention(program, options.machine);
}

void apply_precision(ir::Program& program, const Options& options) {
  const cpu::NarrowInstructions& multiplies = options.machine.multiplies;
  lower_precision(program, {.bf16 = options.precision != Precision::f32 && multiplies.bf16,
                            .int8 = options.precision == Precision::int8,
                            .has_wide_sums = multiplies.int8});
}

void shrink_waiting_values(ir::Program& program, const Options& options) {
  // In a narrow precision, `round_waiting_values` has recomputed all that costs no time.
  if (options.precision == Precision::f32 || options.bytes_to_save > 0) recompute(program, options);
  narrow_early(program, options);
}

void form_kernels(ir::Program& program, const Options& options) {
  fuse(program, options);
  give_attention_kernels(program);
  place_quantised_weights(program, options);
  declare_locals(program);
}

void lift_and_check(ir::Program& program) {
  lift_lambdas(program);
  check_lifted(program);
  check_calls(program);
}

constexpr auto all_passes = std::to_array<Pass>({
    {.name = "flatten",
     .run = in_turn<flatten, link_origins, bucket_all_reduces, widen_sums_and_indices, separate_reads>},
    {.name = "simplify", .run = in_turn<fold_constants, fold_fills>},
    {.name = "prune", .run = in_turn<remove_dead_code>},
    {.name = "share", .run = in_turn<share_common_values>, .is_optional = true},
    {.name = "convolutions", .run = in_turn<recognise_convolutions>},
    {.name = "layouts", .run = lay_out_convolutions},
    {.name = "rows", .run = in_turn<skip_zero_rows, skip_unread_rows>, .is_optional = true},
    {.name = "copies",
     .run = in_turn<add_products_in_place, propagate_copies, remove_dead_code>,
     .is_optional = true},
    {.name = "tables", .run = in_turn<multiply_tables, fold_fills, share_common_values>, .is_optional = true},
    {.name = "sink",
     .run = in_turn<sink_from_loops, move_into_loops, fold_fills, propagate_copies, remove_dead_code,
                    write_through_copies>,
     .is_optional = true},
    {.name = "attention", .run = tile_attention, .is_optional = true},
    {.name = "chunks", .run = cut_into_chunks, .is_optional = true},
    {.name = "narrow", .run = round_waiting_values, .is_optional = true},
    {.name = "matmuls", .run = in_turn<widen_library_operands, recognise_matmuls>},
    {.name = "precision", .run = apply_precision},
    {.name = "transposes", .run = in_turn<transpose_before_loops>},
    {.name = "marks", .run = in_turn<mark_scattered_rows>, .is_optional = true},
    {.name = "gaps", .run = pad_long_rows, .is_optional = true},
    {.name = "depths", .run = for_machine<split_deep_matmuls>, .is_optional = true},
    {.name = "overlap", .run = in_turn<start_sums_early>, .is_optional = true},
    {.name = "normalise", .run = for_machine<normalise_loops>},
    {.name = "sums", .run = in_turn<split_long_sums>},
    {.name = "embed", .run = in_turn<embed>, .is_optional = true},
    {.name = "recompute", .run = shrink_waiting_values, .is_optional = true},
    {.name = "fuse", .run = form_kernels},
    {.name = "lift", .run = in_turn<lift_and_check>},
});

void verify_after(const Pass& pass, const ir::Program& program) {
  try {
    ir::verify(program);
  } catch (const InternalError& error) {
    throw InternalError(text("after the pass '", pass.name, "': ", error.what()));
  }
}

}  // namespace

std::span<const Pass> passes() { return all_passes; }

void prepare_for_interpreter(ir::Program& program, const Options& options) {
  ir::Program lifted = program;
  flatten(lifted);
  lift_and_check(lifted);
  if (options.precision != Precision::f32) run_passes(program, options, "precision");
}

void run_passes(ir::Program& program, const Options& options, std::string_view last) {
  const StandardFloats standard;
  for (const Pass& each : passes()) {
    if (!each.is_optional || !options.is_literal) each.run(program, options);
    if (options.verify) verify_after(each, program);
    if (each.name == last) return;
  }
}

}  // namespace graft::scheduler
