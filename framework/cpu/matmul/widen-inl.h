// Reads the elements of a factor as floats, whether it holds f32, bf16 or f16.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_WIDEN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_WIDEN_INL_H
#undef GRAFT_WIDEN_INL_H
#else
#define GRAFT_WIDEN_INL_H
#endif

#include <array>
#include <cstdint>
#include <type_traits>

#include <hwy/highway.h>

#include "framework/base/element_type.h"
#include "framework/cpu/vector/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

// The bits of as many floats, and of as many narrow elements, as a vector has lanes.
constexpr hn::Rebind<uint32_t, decltype(d)> d_words;
constexpr hn::Rebind<uint16_t, decltype(d)> d_halves;
using Words = hn::Vec<decltype(d_words)>;
using Halves = hn::Vec<decltype(d_halves)>;

constexpr int half_bits = 16;
constexpr uint32_t upper_half = 0xFFFF0000;

// Calls `use` with a value of the C++ type that stores an element of a factor.
template <class Use>
HWY_INLINE void with_element(ElementType type, const Use& use) {
  if (type == ElementType::bf16) return use(BFloat16{});
  if (type == ElementType::f16) return use(Float16{});
  use(float{});
}

HWY_INLINE V widen(Halves halves, BFloat16 /*type*/) {
  return hn::BitCast(d, hn::ShiftLeft<half_bits>(hn::PromoteTo(d_words, halves)));
}

HWY_INLINE V widen(Halves halves, Float16 /*type*/) {
  const V wide = hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, decltype(d)>(), halves));
  if constexpr (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_NEON_HAVE_F16C) return wide;
  // Without an instruction for it, Highway takes the exponent of infinity and NaN for an ordinary one.
  const auto is_special = hn::Ge(hn::Abs(wide), hn::Set(d, 0x1p16F));
  return hn::IfThenElse(is_special, hn::Or(wide, hn::Inf(d)), wide);
}

template <class Element>
HWY_INLINE V load_floats(const Element* from) {
  if constexpr (std::is_same_v<Element, float>) {
    return hn::LoadU(d, from);
  } else {
    return widen(hn::LoadU(d_halves, reinterpret_cast<const uint16_t*>(from)), Element{});
  }
}

// Reads at most `count` elements. The other lanes are 0.
template <class Element>
HWY_INLINE V load_floats(const Element* from, int64_t count) {
  const auto most = static_cast<size_t>(count);
  if constexpr (std::is_same_v<Element, float>) {
    return hn::LoadN(d, from, most);
  } else {
    return widen(hn::LoadN(d_halves, reinterpret_cast<const uint16_t*>(from), most), Element{});
  }
}

// The first element in each lane's 32 bits, and then the second if there is one.
HWY_INLINE std::array<V, 1> split_words(V words, float /*type*/) { return {words}; }

HWY_INLINE std::array<V, 2> split_words(V words, BFloat16 /*type*/) {
  const Words bits = hn::BitCast(d_words, words);
  return {hn::BitCast(d, hn::ShiftLeft<half_bits>(bits)),
          hn::BitCast(d, hn::And(bits, hn::Set(d_words, upper_half)))};
}

HWY_INLINE std::array<V, 2> split_words(V words, Float16 type) {
  const Words bits = hn::BitCast(d_words, words);
  return {widen(hn::TruncateTo(d_halves, bits), type),
          widen(hn::TruncateTo(d_halves, hn::ShiftRight<half_bits>(bits)), type)};
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
