#pragma once

#include <cstdint>

#include "framework/cpu/matmul/gemm.h"

namespace graft::cpu {

/// Whether the product is a few long rows times a transposed B, as when a layer takes one short text.
bool suits_dot_products(const Gemm& gemm);

/// For such a product, with whole quads of depth and whole panels of columns. As `scratch_floats` and
/// `multiply` in gemm.h.
int64_t scratch_for_dot_products(const Gemm& gemm);
void multiply_by_dot_products(const Gemm& gemm, float* scratch);

}  // namespace graft::cpu
