// Rotates and rounds rows. Highway compiles this file once for each instruction set.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/int8/quantise.cpp"
#include <algorithm>
#include <cstring>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/int8/by_columns-inl.h"
#include "framework/cpu/int8/by_rows-inl.h"
#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/quantise.h"
#include "framework/cpu/int8/steps-inl.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/widen-inl.h"
#include "framework/cpu/vector/best_target.h"
#include "framework/ir/quantise.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

// In panels, the rows either begin with a panel or keep within one.
void quantise_rows(const Quantising& job, float* scratch) {
  if (job.in_panels) {
    for (int64_t row = 0; row < job.rows; ++row)
      std::memset(step_of(job, row, -1), zero_point(job.levels), step_bytes);
  }
  with_element(job.type, [&]<class Source>(Source) {
    if (job.depth_stride == 1) return quantise_by_rows(job, &rotate_row<Source>, scratch);
    quantise_by_columns(job, &rotate_half<Source>);
  });
}

auto table_of_target() { return &quantise_rows; }

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft::cpu::int8 {

int64_t scratch_bytes(const Quantising& job) {
  if (job.depth_stride != 1) return 0;
  const int64_t rotated = round_up(job.depth, ir::rotation_block);
  const int64_t waiting_rows = job.in_panels ? panel_rows * spread_stride(rotated / step_bytes) : 0;
  return (rotated + waiting_rows) * size_of(ElementType::f32);
}

void quantise(const Quantising& job, std::byte* scratch) {
  static const auto for_best_target = GRAFT_TABLE_OF_BEST_TARGET();
  auto* const floats = reinterpret_cast<float*>(scratch);
  const int64_t to_next_panel = job.in_panels ? round_up(job.first_row, panel_rows) - job.first_row : 0;
  const int64_t before = std::min(to_next_panel, job.rows);
  if (before > 0) for_best_target(job.with_rows(0, before), floats);
  if (before < job.rows) for_best_target(job.with_rows(before, job.rows - before), floats);
}

}  // namespace graft::cpu::int8
#endif
