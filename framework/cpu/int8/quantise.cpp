// Rotates and rounds rows. Highway compiles this file once for each instruction set.
#include "framework/cpu/vector/targets.h"
#define HWY_TARGET_INCLUDE "framework/cpu/int8/quantise.cpp"
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/int8/hadamard-inl.h"
#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/quantise.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/widen-inl.h"
#include "framework/cpu/vector/best_target.h"
#include "framework/cpu/vector/quads-inl.h"
#include "framework/ir/quantise.h"
#include "framework/runtime/buffer.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

using namespace int8;

constexpr hn::RebindToSigned<decltype(d)> d_ints;
using Ints = hn::Vec<decltype(d_ints)>;

constexpr int64_t block = ir::rotation_block;
constexpr int64_t steps_in_block = block / step_bytes;

// The division comes before the butterflies, so that they cannot overflow.
template <class Source>
HWY_INLINE V load_divided(const Source* from) {
  return hn::Mul(load_floats(from), hn::Set(d, 1.0F / block));
}

HWY_INLINE void prefetch(const void* near, int64_t bytes_ahead) {
  constexpr int to_read = 0;
  constexpr int into_l2 = 2;
  const intptr_t address = reinterpret_cast<intptr_t>(near) + bytes_ahead;
  __builtin_prefetch(reinterpret_cast<const void*>(address), to_read, into_l2);
}

// Magnitudes are compared by their bits. Those of a NaN are the largest, so it is never lost.
HWY_INLINE Ints raise_peak(Ints peak, V values) {
  return hn::Max(peak, hn::BitCast(d_ints, hn::Abs(values)));
}

// A row with an infinity rounds to nonsense, which its scale must hide.
HWY_INLINE float scale_for(int32_t peak_bits, int levels) {
  const auto peak = std::bit_cast<float>(peak_bits);
  if (!std::isfinite(peak)) return std::numeric_limits<float>::quiet_NaN();
  return std::max(peak / static_cast<float>(levels), ir::least_scale);
}

// Rounds four vectors into the four bytes of a vector of steps. Bytes can be added up as one word only while
// none is negative, so A's too get a zero point, and lose it afterwards.
class StepPacker {
 public:
  HWY_INLINE explicit StepPacker(const Quantising& job)
      : rounder_(hn::Set(d, whole_numbers + (job.in_panels ? zero_point(job.levels) : sign_bit))),
        signs_(
            hn::BitCast(d, hn::Set(hn::Repartition<uint8_t, decltype(d)>(), job.in_panels ? 0 : sign_bit))) {}

  template <class ValuesOfByte>
  HWY_INLINE V pack(ValuesOfByte values, V inverse_scale) const {
    Ints steps = hn::Zero(d_ints);
    GRAFT_UNROLLED for (int64_t byte = step_bytes - 1; byte >= 0; --byte) {
      // A plain product would be fused with the sum, and so be rounded once where the IR rounds twice.
      const V in_levels = hn::MulAdd(values(byte), inverse_scale, hn::Zero(d));
      steps = hn::Add(hn::ShiftLeft<8>(steps), hn::BitCast(d_ints, hn::Add(in_levels, rounder_)));
    }
    constexpr auto upper_bits = std::bit_cast<uint32_t>(whole_numbers) * 0x01010101U;
    return hn::Xor(hn::BitCast(d, hn::Sub(steps, hn::Set(d_ints, static_cast<int32_t>(upper_bits)))), signs_);
  }

 private:
  // From here on, floats are whole numbers, and their lowest bits count them.
  static constexpr float whole_numbers = 0x1p23F;
  static constexpr uint8_t sign_bit = 0x80;

  V rounder_;
  V signs_;
};

// Steps are moved as if they were floats. Step -1 of a row in a panel is its zero point.
HWY_INLINE float* step_of(const Quantising& job, int64_t row, int64_t step) {
  if (!job.in_panels) return reinterpret_cast<float*>(job.values + row * job.row_bytes) + step;
  const int64_t in_panel = row % panel_rows;
  auto* const panel = reinterpret_cast<float*>(job.values + (row - in_panel) * job.row_bytes);
  return panel + (step + 1) * panel_rows + in_panel;
}

// A source that lies by rows. A row is rotated into the scratch memory, and rounded from there.

template <class Source>
HWY_INLINE Ints rotate_block(const Source* from, float* to, Ints peak) {
  std::array<V, block / lanes> v;
  GRAFT_UNROLLED for (size_t i = 0; i < v.size(); ++i) v[i] = load_divided(from + i * lanes);
  butterflies_between(v);
  GRAFT_UNROLLED for (size_t i = 0; i < v.size(); ++i) {
    const V rotated = butterflies_within(v[i]);
    hn::Store(rotated, d, to + i * lanes);
    peak = raise_peak(peak, rotated);
  }
  return peak;
}

// Gives the bits of its peak.
template <class Source>
int32_t rotate_row(const Quantising& job, int64_t row, float* rotated) {
  constexpr int64_t bytes_ahead = 4096;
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

// A source that lies by columns. Each lane has a row of its own, so all butterflies are between vectors. To
// keep many whole rows rotated would take too much cache, so they are rotated twice: first for their peaks,
// and then to be rounded.

// The registers hold this many vectors of a block: enough for half of the rounds.
constexpr int64_t eight = 8;
using Eight = std::array<V, eight>;

// One block of the depth in a few rows, after the rounds between values that are 1, 2 and 4 apart.
struct HalfRotated {
  static constexpr int64_t most_rows = 64;

  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t first_step = 0;
  std::array<std::array<V, block>, most_rows / lanes> vectors;

  // Values i, i + 8, i + 16, ... after the other rounds, in a vector's rows from this one on.
  HWY_INLINE Eight finish(int64_t row, int64_t i) const {
    Eight v;
    GRAFT_UNROLLED for (int64_t j = 0; j < eight; ++j) v[j] = vectors[row / lanes][i + j * eight];
    butterflies_between(v);
    return v;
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
      GRAFT_UNROLLED for (int64_t j = 0; j < eight; ++j) half.vectors[row / lanes][k + j] = v[j];
    }
  }
}

void raise_peaks(const HalfRotated& half, int32_t* peaks) {
  for (int64_t row = 0; row < half.rows; row += lanes) {
    Ints peak = hn::LoadU(d_ints, peaks + row);
    for (int64_t i = 0; i < eight; ++i) {
      const Eight v = half.finish(row, i);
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
      const Eight v = half.finish(row, i);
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
  for_best_target(job, reinterpret_cast<float*>(scratch));
}

}  // namespace graft::cpu::int8
#endif
