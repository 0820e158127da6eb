#pragma once

#include <cstdint>

#include "framework/cpu/matmul/kernels.h"

/// Copies of a block of a factor, which may have any type and lie either way round.
namespace graft::cpu {

/// Writes rows of f32 that lie `spread_stride(columns)` apart, and gives the copy.
Factor copy_as_floats(const Factor& from, int64_t rows, int64_t columns, float* to);

/// As `GemmKernels::copy_pairs`, but also from a transposed matrix.
void copy_as_pairs(const MatrixCopy& copy, Pairing pairing);

}  // namespace graft::cpu
