#pragma once

#include <cstdint>

#include "framework/cpu/matmul/gemm.h"

namespace graft::cpu::attention {

/// Runs of neighbouring floats, such as the rows of one head's keys.
struct Block {
  float* data = nullptr;
  int64_t runs = 0;
  int64_t run_stride = 0;
  int64_t run_length = 0;
};

struct BlockKernels {
  void (*fill)(const Block& block, float value) = nullptr;
  /// Whether each magnitude is below the limit. That of NaN is not.
  bool (*is_below)(const Block& block, float limit) = nullptr;
  /// Adds the product to C, but leaves out each term whose element of A is 0. B must not be transposed.
  void (*add_nonzero_products)(const Gemm& gemm) = nullptr;
};

/// For the best instruction set that may be used.
const BlockKernels& block_kernels();

}  // namespace graft::cpu::attention
