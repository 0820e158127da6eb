// Pairs of bf16, each in the 32 bits of one float with the first in the lower half: how they are made from a
// matrix, and how they are multiplied.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_PAIRS_INL_H
#undef GRAFT_PAIRS_INL_H
#else
#define GRAFT_PAIRS_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include <hwy/highway.h>

#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/widen-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

// What vdpbf16ps does, in its order, for a processor that lacks it.
struct EmulatedPairs {
  static HWY_INLINE V multiply_add(V a, V b, V sum) {
    const auto [a_first, a_second] = split_words(a, BFloat16{});
    const auto [b_first, b_second] = split_words(b, BFloat16{});
    return hn::MulAdd(a_first, b_first, hn::MulAdd(a_second, b_second, sum));
  }
};

#if HWY_TARGET == HWY_AVX3
// In assembly, since the intrinsic would need one more target for all of Graft's vector code.
struct NativePairs {
  static HWY_INLINE V multiply_add(V a, V b, V sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
};
#else
using NativePairs = EmulatedPairs;
#endif

// The upper half of each lane is the nearest bf16, and in a tie the even one. The lower half is anything.
template <class Element>
HWY_INLINE Words rounded_to_bf16(V floats) {
  constexpr uint32_t just_under_half = 0x7FFF;
  constexpr uint32_t quiet_nan = 0x7FC00000;
  const Words bits = hn::BitCast(d_words, floats);
  if constexpr (std::is_same_v<Element, BFloat16>) return bits;
  const Words is_odd = hn::And(hn::ShiftRight<half_bits>(bits), hn::Set(d_words, 1));
  const Words rounded = hn::Add(hn::Add(bits, hn::Set(d_words, just_under_half)), is_odd);
  return hn::IfThenElse(hn::RebindMask(d_words, hn::IsNaN(floats)), hn::Set(d_words, quiet_nan), rounded);
}

// The same of at most `count` elements of a row, from `first` on. The other lanes are 0.
template <class Element>
HWY_INLINE Words load_rounded(const Element* row, int64_t first, int64_t count) {
  if (HWY_LIKELY(count >= lanes)) return rounded_to_bf16<Element>(load_floats(row + first));
  return count > 0 ? rounded_to_bf16<Element>(load_floats(row + first, count)) : hn::Zero(d_words);
}

template <class Element>
void pair_columns_of(const MatrixCopy copy) {
  constexpr hn::Repartition<uint16_t, decltype(d)> d_both;
  for (int64_t i = 0; i < copy.rows; ++i) {
    const Element* const from = copy.from.at<Element>(i, 0);
    float* to = copy.to + i * copy.to_stride;
    for (int64_t j = 0; j < copy.columns; j += 2 * lanes, to += lanes) {
      const int64_t left = copy.columns - j;
      if (std::is_same_v<Element, BFloat16> && left >= 2 * lanes) {
        hn::Store(hn::BitCast(d, hn::LoadU(d_both, reinterpret_cast<const uint16_t*>(from + j))), d, to);
        continue;
      }
      const auto low = hn::BitCast(d_both, load_rounded(from, j, left));
      const auto high = hn::BitCast(d_both, load_rounded(from, j + lanes, left - lanes));
      hn::Store(hn::BitCast(d, hn::ConcatOdd(d_both, high, low)), d, to);
    }
  }
}

template <class Element>
void pair_rows_of(const MatrixCopy copy) {
  float* to = copy.to;
  for (int64_t i = 0; i < copy.rows; i += 2, to += copy.to_stride) {
    const Element* const from = copy.from.at<Element>(i, 0);
    const int64_t columns_below = i + 1 < copy.rows ? copy.columns : 0;
    for (int64_t j = 0; j < copy.columns; j += lanes) {
      const Words first = hn::ShiftRight<half_bits>(load_rounded(from, j, copy.columns - j));
      const Words second = load_rounded(from, copy.from.row_stride + j, columns_below - j);
      hn::Store(hn::BitCast(d, hn::OrAnd(first, second, hn::Set(d_words, upper_half))), d, to + j);
    }
  }
}

void copy_pairs(const MatrixCopy& copy, Pairing pairing) {
  with_element(copy.from.type, [&]<class Element>(Element) {
    if (pairing == Pairing::columns) return pair_columns_of<Element>(copy);
    pair_rows_of<Element>(copy);
  });
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
