// Copies a matrix, which may be transposed, into rows of f32. A copy that `pads` fills each row up to a whole
// vector, which is quicker on some processors.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_COPIES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_COPIES_INL_H
#undef GRAFT_COPIES_INL_H
#else
#define GRAFT_COPIES_INL_H
#endif

#include <algorithm>
#include <type_traits>

#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/matmul/widen-inl.h"
#include "framework/cpu/vector/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

template <bool pads>
HWY_INLINE void store_columns(V v, float* to, int64_t columns) {
  if (pads || columns == lanes) return hn::StoreU(v, d, to);
  hn::StoreN(v, d, to, static_cast<size_t>(columns));
}

template <bool pads, class Element>
HWY_INLINE void copy_rows(const MatrixCopy copy) {
  const int64_t whole = copy.columns / lanes * lanes;
  const int64_t left_over = copy.columns - whole;
  for (int64_t i = 0; i < copy.rows; ++i) {
    const Element* const from = copy.from.at<Element>(i, 0);
    float* const to = copy.to + i * copy.to_stride;
    for (int64_t j = 0; j < whole; j += lanes) hn::StoreU(load_floats(from + j), d, to + j);
    if (left_over == 0) continue;
    store_columns<pads>(load_floats(from + whole, left_over), to + whole, left_over);
  }
}

// One vector's columns of a transposed matrix. The last of the `columns` stands in for those past it. Narrow
// elements are shuffled two at a time, and widened afterwards.
template <bool pads, class Element>
HWY_INLINE void transpose_columns(const MatrixCopy copy, int64_t first, int64_t columns) {
  constexpr int64_t in_word = std::is_same_v<Element, float> ? 1 : 2;
  constexpr int64_t in_quad = quad * in_word;
  const auto column = [&](int64_t j) { return copy.from.at<Element>(0, first + std::min(j, columns - 1)); };
  float* const to = copy.to + first;
  if (copy.rows < in_quad) {
    for (int64_t i = 0; i < copy.rows; ++i) {
      for (int64_t j = 0; j < (pads ? lanes : columns); ++j) to[i * copy.to_stride + j] = column(j)[i];
    }
    return;
  }
  for (int64_t next = 0; next < copy.rows; next += in_quad) {
    const int64_t row = std::min(next, copy.rows - in_quad);  // The last quad steps back to fit.
    Four quads;
    GRAFT_UNROLLED for (int64_t j = 0; j < quad; ++j) {
      const int64_t count = std::max<int64_t>(divide_up(columns - j, quad), 1);
      quads[j] = load_quads(column(j) + row, quad * copy.from.column_stride, count);
    }
    const Four words = transpose_quads(quads[0], quads[1], quads[2], quads[3]);
    GRAFT_UNROLLED for (int64_t i = 0; i < in_quad; ++i) {
      const V floats = split_words(words[i / in_word], Element{})[i % in_word];
      store_columns<pads>(floats, to + (row + i) * copy.to_stride, columns);
    }
  }
}

template <bool pads, class Element>
void copy_elements(const MatrixCopy& copy) {
  if (!copy.from.is_transposed()) return copy_rows<pads, Element>(copy);
  int64_t j = 0;
  for (; j + lanes <= copy.columns; j += lanes) transpose_columns<pads, Element>(copy, j, lanes);
  if (j < copy.columns) transpose_columns<pads, Element>(copy, j, copy.columns - j);
}

template <bool pads>
void copy_matrix(const MatrixCopy& copy) {
  with_element(copy.from.type, [&]<class Element>(Element) { copy_elements<pads, Element>(copy); });
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
