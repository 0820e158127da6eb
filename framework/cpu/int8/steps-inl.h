// What both ways to quantise share: reading a source, finding a row's scale, and rounding values into steps.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_STEPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_STEPS_INL_H
#undef GRAFT_STEPS_INL_H
#else
#define GRAFT_STEPS_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <hwy/highway.h>

#include "framework/cpu/int8/layout.h"
#include "framework/cpu/int8/quantise.h"
#include "framework/cpu/matmul/widen-inl.h"
#include "framework/cpu/vector/quads-inl.h"
#include "framework/ir/quantise.h"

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
        signs_(hn::BitCast(d, hn::Set(d_words, job.in_panels ? 0 : sign_bit * in_each_byte))) {}

  template <class ValuesOfByte>
  HWY_INLINE V pack(ValuesOfByte values, V inverse_scale) const {
    Ints steps = hn::Zero(d_ints);
    GRAFT_UNROLLED for (int64_t byte = step_bytes - 1; byte >= 0; --byte) {
      // A plain product would be fused with the sum, and so be rounded once where the IR rounds twice.
      const V in_levels = hn::MulAdd(values(byte), inverse_scale, hn::Zero(d));
      steps = hn::Add(hn::ShiftLeft<8>(steps), hn::BitCast(d_ints, hn::Add(in_levels, rounder_)));
    }
    constexpr auto upper_bits = std::bit_cast<uint32_t>(whole_numbers) * in_each_byte;
    return hn::Xor(hn::BitCast(d, hn::Sub(steps, hn::Set(d_ints, static_cast<int32_t>(upper_bits)))), signs_);
  }

 private:
  // From here on, floats are whole numbers, and their lowest bits count them.
  static constexpr float whole_numbers = 0x1p23F;
  static constexpr uint8_t sign_bit = 0x80;
  static constexpr uint32_t in_each_byte = 0x01010101;

  V rounder_;
  V signs_;
};

// Steps are moved as if they were floats. Step -1 of a row in a panel is its zero point.
HWY_INLINE float* step_of(const Quantising& job, int64_t row, int64_t step) {
  if (!job.in_panels) return reinterpret_cast<float*>(job.values + row * job.row_bytes) + step;
  const int64_t in_panel = (job.first_row + row) % panel_rows;
  auto* const panel = reinterpret_cast<float*>(job.values + (row - in_panel) * job.row_bytes);
  return panel + (step + 1) * panel_rows + in_panel;
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
