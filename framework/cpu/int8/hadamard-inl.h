// The fast Hadamard transform of 64 values: six rounds of butterflies, (a, b) => (a + b, a - b), between the
// values that are 1, 2, 4, 8, 16 and 32 apart. The rounds may come in any order.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_HADAMARD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_HADAMARD_INL_H
#undef GRAFT_HADAMARD_INL_H
#else
#define GRAFT_HADAMARD_INL_H
#endif

#include <array>

#include <hwy/highway.h>

#include "framework/cpu/vector/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

// All the rounds between whole vectors.
template <size_t count>
HWY_INLINE void butterflies_between(V (&v)[count]) {
  GRAFT_UNROLLED for (size_t apart = 1; apart < count; apart *= 2) {
    GRAFT_UNROLLED for (size_t i = 0; i < count; ++i) {
      if ((i & apart) != 0) continue;
      const V sum = hn::Add(v[i], v[i + apart]);
      v[i + apart] = hn::Sub(v[i], v[i + apart]);
      v[i] = sum;
    }
  }
}

// Lane i changes places with lane i ^ apart.
template <int64_t apart, class Vector>
HWY_INLINE Vector partners(Vector v) {
  if constexpr (apart == 1) return hn::Reverse2(d, v);
  if constexpr (apart == 2) return hn::Shuffle1032(v);
  if constexpr (apart == quad) return hn::SwapAdjacentBlocks(v);
  return hn::ConcatLowerUpper(d, v, v);
}

// All the rounds between the lanes of each vector.
template <int64_t apart = 1, size_t count>
HWY_INLINE void butterflies_within(V (&v)[count]) {
  static constexpr auto signs = [] {
    std::array<float, lanes> each{};
    for (size_t lane = 0; lane < each.size(); ++lane) each[lane] = (lane & apart) == 0 ? 1 : -1;
    return each;
  }();
  const V sign = hn::LoadU(d, signs.data());
  GRAFT_UNROLLED for (size_t i = 0; i < count; ++i) v[i] = hn::MulAdd(v[i], sign, partners<apart>(v[i]));
  if constexpr (2 * apart < lanes) butterflies_within<2 * apart>(v);
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
