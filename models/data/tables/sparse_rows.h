#pragma once

#include <cstdint>
#include <vector>

#include "models/data/dataset.h"

namespace graft {

/// A table's inputs. Each cell sets one input of its row and leaves the rest 0, so a category takes the same
/// room however many others its column has. A number and one of three categories, [-0.5, 0, 0, 1], are the
/// two cells (0, -0.5) and (3, 1).
struct SparseRows {
  struct Cell {
    int32_t input = 0;
    float value = 0;
  };

  int64_t rows = 0;
  int64_t columns = 0;
  int64_t inputs = 0;       ///< In a row, written out.
  std::vector<Cell> cells;  ///< Row by row, with rising inputs in each.
};

/// That of the rows written out as an f32 array.
uint64_t fingerprint_of(const SparseRows& rows);

/// Writes the rows out as the field "x", a batch at a time. The other fields are those of `labels`, if given.
SharedDataset sparse_dataset(SparseRows rows, SharedDataset labels);

}  // namespace graft
