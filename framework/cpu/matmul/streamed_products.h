#pragma once

#include <cstdint>

#include "framework/cpu/matmul/gemm.h"

namespace graft::cpu {

/// Whether the product is a row or a few times a large B, as when a language model writes a token.
bool suits_streaming(const Gemm& gemm);

/// For such a product. As `scratch_floats` and `multiply` in gemm.h.
int64_t scratch_for_streaming(const Gemm& gemm);
void multiply_by_streaming(const Gemm& gemm, float* scratch);

}  // namespace graft::cpu
