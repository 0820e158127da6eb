#include "framework/base/error.h"
#include "framework/base/standard_floats.h"
#include "framework/compile/passes.h"
#include "framework/ir/verifier.h"
#include "framework/schedule/split_long_sums.h"

namespace graft::compile {
namespace {

constexpr bool optional = true;

Pass pass(std::string_view name, std::initializer_list<void (*)(ir::Program&)> steps,
          bool is_optional = false) {
  return {name,
          [steps = std::vector(steps)](ir::Program& program, const Options&) {
            for (const auto step : steps) step(program);
          },
          is_optional};
}

}  // namespace

const std::vector<Pass>& passes() {
  static const std::vector<Pass> all{
      pass("flatten", {flatten, link_origins, bucket_all_reduces, separate_reads}),
      pass("simplify", {fold_constants, fold_fills}),
      pass("prune", {remove_dead_code}),
      pass("share", {share_common_values}, optional),
      pass("convolutions", {recognise_convolutions}),
      pass("layouts", {choose_layouts}),
      pass("copies", {propagate_copies, remove_dead_code}, optional),
      pass("tables", {multiply_tables, fold_fills, share_common_values}, optional),
      pass("sink", {sink_from_loops, fold_fills, propagate_copies, remove_dead_code}, optional),
      pass("matmuls", {recognise_matmuls, transpose_before_loops}),
      {"panels", split_thin_matmuls, optional},
      pass("overlap", {start_sums_early}, optional),
      pass("normalise", {normalise_loops}),
      pass("sums", {split_long_sums}),
      pass("embed", {embed}, optional),
      {"fuse", fuse},
      pass("lift", {lift_and_check}),
  };
  return all;
}

void lift_and_check(ir::Program& program) {
  lift_lambdas(program);
  check_lifted(program);
  check_calls(program);
}

void run_passes(ir::Program& program, const Options& options, std::string_view last) {
  const StandardFloats standard;
  for (const Pass& each : passes()) {
    if (!each.is_optional || !options.is_literal) each.run(program, options);
    try {
      if (options.verify) ir::verify(program);
    } catch (const InternalError& error) {
      throw InternalError(text("after the pass '", each.name, "': ", error.what()));
    }
    if (each.name == last) return;
  }
}

}  // namespace graft::compile
