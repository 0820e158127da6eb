// Transposes by quads: the four floats in 128 bits, within which every instruction set shuffles cheaply.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_QUADS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_QUADS_INL_H
#undef GRAFT_QUADS_INL_H
#else
#define GRAFT_QUADS_INL_H
#endif

#include <algorithm>
#include <array>

#include <hwy/highway.h>

#include "framework/cpu/matmul/kernels.h"

// An array of vectors stays in registers only if every loop over it is unrolled.
#define GRAFT_UNROLLED _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> d;
constexpr hn::Full128<float> d_quad;
using V = hn::Vec<decltype(d)>;
using Four = std::array<V, quad>;

constexpr int64_t lanes = hn::MaxLanes(d);
constexpr int64_t quads_in_vector = lanes / quad;

// A vector with 128 bits from each of some rows. The last of the `rows` stands in for those past it.
template <int64_t count = quads_in_vector, class Element>
HWY_INLINE V load_quads(const Element* first, int64_t stride, int64_t rows) {
  if constexpr (count == 1) {
    return hn::LoadDup128(d, reinterpret_cast<const float*>(first));
  } else {
    const Element* const row = first + std::min(count - 1, rows - 1) * stride;
    const auto last = hn::LoadU(d_quad, reinterpret_cast<const float*>(row));
    return hn::InsertBlock<count - 1>(load_quads<count - 1>(first, stride, rows), last);
  }
}

// Quad i goes to row i.
template <int64_t i = 0>
HWY_INLINE void store_quads(V quads, float* first, int64_t stride, int64_t rows, bool adds) {
  float* const to = first + i * stride;
  const auto values = hn::ExtractBlock<i>(quads);
  hn::StoreU(adds ? hn::Add(values, hn::LoadU(d_quad, to)) : values, d_quad, to);
  if constexpr (i + 1 < quads_in_vector) {
    if (i + 1 < rows) store_quads<i + 1>(quads, first, stride, rows, adds);
  }
}

// Lane i of each quad is the sum of that quad in vector i.
HWY_INLINE V sum_quads(V v0, V v1, V v2, V v3) {
  const V halves02 = hn::Add(hn::InterleaveLower(d, v0, v2), hn::InterleaveUpper(d, v0, v2));
  const V halves13 = hn::Add(hn::InterleaveLower(d, v1, v3), hn::InterleaveUpper(d, v1, v3));
  return hn::Add(hn::InterleaveLower(d, halves02, halves13), hn::InterleaveUpper(d, halves02, halves13));
}

// The sum of a vector's quads.
template <class Tag>
HWY_INLINE auto add_up_quads(Tag /*size*/, hn::Vec<Tag> quads) {
  if constexpr (hn::MaxLanes(Tag()) == quad) {
    return quads;
  } else {
    const hn::Half<Tag> half;
    return add_up_quads(half, hn::Add(hn::LowerHalf(half, quads), hn::UpperHalf(half, quads)));
  }
}

// Within each quad, lane j of vector i becomes lane i of vector j.
HWY_INLINE Four transpose_quads(V v0, V v1, V v2, V v3) {
  const V low02 = hn::InterleaveLower(d, v0, v2);
  const V low13 = hn::InterleaveLower(d, v1, v3);
  const V high02 = hn::InterleaveUpper(d, v0, v2);
  const V high13 = hn::InterleaveUpper(d, v1, v3);
  return {hn::InterleaveLower(d, low02, low13), hn::InterleaveUpper(d, low02, low13),
          hn::InterleaveLower(d, high02, high13), hn::InterleaveUpper(d, high02, high13)};
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
