#pragma once

#include <cstdint>

#include "framework/cpu/matmul/gemm.h"

namespace graft::cpu {

/// Whether C is many rows of one vector or less, as in a low-rank adapter.
bool is_tall_product(const Gemm& gemm);

/// For such a product. As `scratch_floats` and `multiply` in gemm.h.
int64_t scratch_for_tall_product(const Gemm& gemm);
void multiply_tall_product(const Gemm& gemm, float* scratch);

}  // namespace graft::cpu
