#pragma once

#include <cstdint>

#include "framework/cpu/matmul/gemm.h"

namespace graft::cpu {

/// The usual way to multiply, which takes any product. As `scratch_floats` and `multiply` in gemm.h.
int64_t scratch_for_outer_products(const Gemm& gemm);
void multiply_by_outer_products(const Gemm& gemm, float* scratch);

}  // namespace graft::cpu
