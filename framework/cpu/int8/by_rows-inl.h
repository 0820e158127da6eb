// Quantises a source that lies by rows. A row is rotated into the scratch memory, and rounded from there.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_BY_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_BY_ROWS_INL_H
#undef GRAFT_BY_ROWS_INL_H
#else
#define GRAFT_BY_ROWS_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstring>

#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/int8/hadamard-inl.h"
#include "framework/cpu/int8/steps-inl.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/vector/quads-inl.h"
#include "framework/runtime/buffer.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

template <class Source>
HWY_INLINE Ints rotate_block(const Source* from, float* to, Ints peak) {
  constexpr int64_t vectors = block / lanes;
  V v[vectors];
  GRAFT_UNROLLED for (int64_t i = 0; i < vectors; ++i) v[i] = load_divided(from + i * lanes);
  butterflies_between(v);
  butterflies_within(v);
  GRAFT_UNROLLED for (int64_t i = 0; i < vectors; ++i) {
    hn::Store(v[i], d, to + i * lanes);
    peak = raise_peak(peak, v[i]);
  }
  return peak;
}

// Gives the bits of the row's peak.
template <class Source>
int32_t rotate_row(const Quantising& job, int64_t row, float* rotated) {
  constexpr int64_t bytes_ahead = 4096;  // The processor's own prefetcher stops at each page.
  const Source* const source = reinterpret_cast<const Source*>(job.source) + row * job.row_stride;
  const int64_t depth = job.depth;
  std::array<Source, block> padded;
  Ints peak = hn::Zero(d_ints);
  for (int64_t k = 0; k < depth; k += block) {
    const Source* from = source + k;
    GRAFT_UNROLLED for (size_t byte = 0; byte < sizeof(padded); byte += runtime::alignment)
        prefetch(from, bytes_ahead + byte);
    if (HWY_UNLIKELY(k + block > depth)) {
      padded = {};
      std::copy_n(from, depth - k, padded.begin());
      from = padded.data();
    }
    peak = rotate_block(from, rotated + k, peak);
  }
  return hn::ReduceMax(d_ints, peak);
}

void round_row(const Quantising& job, const float* rotated, float scale, float* steps) {
  const StepPacker packer(job);
  const V inverse_scale = hn::Set(d, 1 / scale);
  for (const float* const end = rotated + job.depth; rotated < end; rotated += block) {
    GRAFT_UNROLLED for (int64_t step = 0; step < steps_in_block; step += lanes, steps += lanes) {
      const auto values = [&](int64_t byte) { return hn::Load(d, rotated + byte * steps_in_block + step); };
      hn::StoreU(packer.pack(values, inverse_scale), d, steps);
    }
  }
}

// Transposes rows of steps into a panel.
void fill_panel(const float* rows, int64_t count, int64_t stride, int64_t steps, float* panel) {
  const int64_t whole = count / lanes * lanes;
  for (int64_t step = 0; step < steps; step += quad) {
    for (int64_t row = 0; row < whole; row += lanes) {
      Four quads;
      GRAFT_UNROLLED for (int64_t i = 0; i < quad; ++i) quads[i] =
          load_quads(rows + (row + i) * stride + step, quad * stride, quads_in_vector);
      const Four lines = transpose_quads(quads[0], quads[1], quads[2], quads[3]);
      GRAFT_UNROLLED for (int64_t i = 0; i < quad; ++i)
          hn::StoreU(lines[i], d, panel + (step + i) * panel_rows + row);
    }
  }
  for (int64_t row = whole; row < count; ++row) {
    for (int64_t step = 0; step < steps; ++step)
      std::memcpy(panel + step * panel_rows + row, rows + row * stride + step, step_bytes);
  }
}

void quantise_by_rows(const Quantising& job, decltype(rotate_row<float>)* rotate, float* scratch) {
  const int64_t steps = round_up(job.depth, block) / step_bytes;
  float* const rotated = scratch;
  float* const waiting_rows = rotated + steps * step_bytes;
  const int64_t stride = spread_stride(steps);
  for (int64_t first = 0; first < job.rows; first += panel_rows) {
    const int64_t count = std::min(panel_rows, job.rows - first);
    for (int64_t row = first; row < first + count; ++row) {
      job.scales[row] = scale_for(rotate(job, row, rotated), job.levels);
      float* const to = job.in_panels ? waiting_rows + (row - first) * stride : step_of(job, row, 0);
      round_row(job, rotated, job.scales[row], to);
    }
    if (job.in_panels) fill_panel(waiting_rows, count, stride, steps, step_of(job, first, 0));
  }
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
