// Quantises a source that lies by columns, as a weight does in backprop. Each lane has a row of its own, so
// all butterflies are between vectors. To keep many whole rows rotated would take too much cache, so they are
// rotated twice: first for their peaks, and then to be rounded.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_BY_COLUMNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_BY_COLUMNS_INL_H
#undef GRAFT_BY_COLUMNS_INL_H
#else
#define GRAFT_BY_COLUMNS_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstring>

#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/int8/hadamard-inl.h"
#include "framework/cpu/int8/steps-inl.h"
#include "framework/cpu/vector/quads-inl.h"
#include "framework/runtime/buffer.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

// The registers hold this many vectors of a block: enough for half of the rounds.
constexpr int64_t eight = 8;
using Eight = V[eight];

// One block of the depth in a few rows, after the rounds between values that are 1, 2 and 4 apart.
struct HalfRotated {
  static constexpr int64_t most_rows = 64;

  int64_t first_row = 0;  // Among the job's.
  int64_t rows = 0;
  int64_t first_step = 0;
  HWY_ALIGN float values[most_rows * block];  // For each vector of rows, all its values.

  // Values i, i + 8, i + 16, ... after the other rounds, in a vector's rows from this one on.
  HWY_INLINE void finish(int64_t row, int64_t i, Eight& v) const {
    const float* const from = values + row * block + i * lanes;
    GRAFT_UNROLLED for (int64_t j = 0; j < eight; ++j) v[j] = hn::Load(d, from + j * eight * lanes);
    butterflies_between(v);
  }
};

template <class Source>
void rotate_half(const Quantising& job, HalfRotated& half) {
  const int64_t first_k = half.first_step * step_bytes;
  const int64_t depth = std::min(block, job.depth - first_k);
  const int64_t rows = half.rows;
  int64_t stride = job.depth_stride;
  const Source* source = reinterpret_cast<const Source*>(job.source) + first_k * stride + half.first_row;
  const auto to_next_block = static_cast<int64_t>(block * stride * sizeof(Source));

  std::array<Source, block * HalfRotated::most_rows> padded;
  if (depth < block || rows % lanes != 0) {
    padded = {};
    for (int64_t k = 0; k < depth; ++k)
      std::copy_n(source + k * stride, rows, padded.begin() + k * HalfRotated::most_rows);
    source = padded.data();
    stride = HalfRotated::most_rows;
  }
  for (int64_t k = 0; k < block; k += eight) {
    for (int64_t row = 0; row < rows; row += lanes) {
      const Source* const from = source + k * stride + row;
      if (row * sizeof(Source) % runtime::alignment == 0) {
        GRAFT_UNROLLED for (int64_t j = 0; j < eight; ++j) prefetch(from + j * stride, to_next_block);
      }
      Eight v;
      GRAFT_UNROLLED for (int64_t j = 0; j < eight; ++j) v[j] = load_divided(from + j * stride);
      butterflies_between(v);
      float* const to = half.values + row * block + k * lanes;
      GRAFT_UNROLLED for (int64_t j = 0; j < eight; ++j) hn::Store(v[j], d, to + j * lanes);
    }
  }
}

void raise_peaks(const HalfRotated& half, int32_t* peaks) {
  for (int64_t row = 0; row < half.rows; row += lanes) {
    Ints peak = hn::LoadU(d_ints, peaks + row);
    for (int64_t i = 0; i < eight; ++i) {
      Eight v;
      half.finish(row, i, v);
      GRAFT_UNROLLED for (int64_t j = 0; j < eight; ++j) peak = raise_peak(peak, v[j]);
    }
    hn::StoreU(peak, d_ints, peaks + row);
  }
}

HWY_NOINLINE void scatter_step(const Quantising& job, int64_t row, int64_t step, V steps) {
  std::array<float, lanes> each;
  hn::StoreU(steps, d, each.data());
  for (int64_t i = 0; i < std::min(lanes, job.rows - row); ++i)
    std::memcpy(step_of(job, row + i, step), &each[i], step_bytes);
}

void round_block(const Quantising& job, const HalfRotated& half, const float* inverse_scales) {
  const StepPacker packer(job);
  for (int64_t row = 0; row < half.rows; row += lanes) {
    const V inverse_scale = hn::LoadU(d, inverse_scales + row);
    const bool stores_vectors = job.in_panels && row + lanes <= half.rows;
    float* const to = step_of(job, half.first_row + row, half.first_step);
    for (int64_t i = 0; i < eight; ++i) {
      Eight v;
      half.finish(row, i, v);
      // The even vectors make step i, and the odd ones step i + 8.
      GRAFT_UNROLLED for (int64_t odd = 0; odd < 2; ++odd) {
        const V steps = packer.pack([&](int64_t byte) { return v[2 * byte + odd]; }, inverse_scale);
        const int64_t step = i + odd * eight;
        if (HWY_LIKELY(stores_vectors)) {
          hn::StoreU(steps, d, to + step * panel_rows);
        } else {
          scatter_step(job, half.first_row + row, half.first_step + step, steps);
        }
      }
    }
  }
}

void quantise_by_columns(const Quantising& job, decltype(rotate_half<float>)* rotate) {
  // More rows at once are read in longer runs, but are less often still in cache for their second turn.
  constexpr int64_t rows_at_once = 256;
  const int64_t steps = round_up(job.depth, block) / step_bytes;
  HalfRotated half;
  for (int64_t first = 0; first < job.rows; first += rows_at_once) {
    const int64_t count = std::min(rows_at_once, job.rows - first);
    const auto for_each_block = [&](const auto& use) {
      for (half.first_step = 0; half.first_step < steps; half.first_step += steps_in_block) {
        for (int64_t row = 0; row < count; row += HalfRotated::most_rows) {
          half.first_row = first + row;
          half.rows = std::min(HalfRotated::most_rows, count - row);
          rotate(job, half);
          use(row);
        }
      }
    };

    std::array<int32_t, rows_at_once> peaks{};
    for_each_block([&](int64_t row) { raise_peaks(half, &peaks[row]); });
    std::array<float, rows_at_once> inverse_scales{};
    for (int64_t row = 0; row < count; ++row) {
      job.scales[first + row] = scale_for(peaks[row], job.levels);
      inverse_scales[row] = 1 / job.scales[first + row];
    }
    for_each_block([&](int64_t row) { round_block(job, half, &inverse_scales[row]); });
  }
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
