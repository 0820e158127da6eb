// Copies a matrix, which may be transposed, into rows. A copy that `pads` fills each row up to a whole
// vector, which is quicker on some processors.

// Highway includes this file once for each instruction set, and flips the toggle between them.
#if defined(GRAFT_COPIES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAFT_COPIES_INL_H
#undef GRAFT_COPIES_INL_H
#else
#define GRAFT_COPIES_INL_H
#endif

#include <algorithm>

#include <hwy/highway.h>

#include "framework/base/rounding.h"
#include "framework/cpu/matmul/kernels.h"
#include "framework/cpu/vector/quads-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graft::cpu::HWY_NAMESPACE {
namespace {

template <bool pads>
HWY_INLINE void store_columns(V v, float* to, int64_t columns) {
  if (pads || columns == lanes) return hn::StoreU(v, d, to);
  hn::StoreN(v, d, to, static_cast<size_t>(columns));
}

template <bool pads>
HWY_INLINE void copy_rows(const MatrixCopy copy) {
  const int64_t whole = copy.columns / lanes * lanes;
  const int64_t left_over = copy.columns - whole;
  for (int64_t i = 0; i < copy.rows; ++i) {
    const float* const from = copy.from.at(i, 0);
    float* const to = copy.to + i * copy.to_stride;
    for (int64_t j = 0; j < whole; j += lanes) hn::StoreU(hn::LoadU(d, from + j), d, to + j);
    if (left_over == 0) continue;
    store_columns<pads>(hn::LoadN(d, from + whole, static_cast<size_t>(left_over)), to + whole, left_over);
  }
}

// One vector's columns of a transposed matrix. The last of the `columns` stands in for those past it.
template <bool pads>
HWY_INLINE void transpose_columns(const MatrixCopy copy, int64_t first, int64_t columns) {
  const auto column = [&](int64_t j) { return copy.from.at(0, first + std::min(j, columns - 1)); };
  float* const to = copy.to + first;
  if (copy.rows < quad) {
    for (int64_t i = 0; i < copy.rows; ++i) {
      for (int64_t j = 0; j < (pads ? lanes : columns); ++j) to[i * copy.to_stride + j] = column(j)[i];
    }
    return;
  }
  for (int64_t next = 0; next < copy.rows; next += quad) {
    const int64_t row = std::min(next, copy.rows - quad);  // The last quad steps back to fit.
    Four quads;
    GRAFT_UNROLLED for (int64_t j = 0; j < quad; ++j) {
      const int64_t count = std::max<int64_t>(divide_up(columns - j, quad), 1);
      quads[j] = load_quads(column(j) + row, quad * copy.from.column_stride, count);
    }
    const Four rows = transpose_quads(quads[0], quads[1], quads[2], quads[3]);
    GRAFT_UNROLLED for (int64_t i = 0; i < quad; ++i)
        store_columns<pads>(rows[i], to + (row + i) * copy.to_stride, columns);
  }
}

template <bool pads>
void copy_matrix(const MatrixCopy& copy) {
  if (!copy.from.is_transposed()) return copy_rows<pads>(copy);
  int64_t j = 0;
  for (; j + lanes <= copy.columns; j += lanes) transpose_columns<pads>(copy, j, lanes);
  if (j < copy.columns) transpose_columns<pads>(copy, j, copy.columns - j);
}

}  // namespace
}  // namespace graft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
