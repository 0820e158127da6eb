#pragma once

#include <cstdint>
#include <memory>

#include "framework/cpu/convolution/method.h"
#include "framework/ir/convolution.h"

namespace graft::cpu::convolution {

/// What computes a pass.
enum class Choice : uint8_t { onednn, winograd, unfolding, pointwise };

/// It goes by the sizes of one sample, so a sample is computed in the same way in any batch.
Choice choose_method(const ir::Convolution& form, ir::Engine pass);

/// Any but oneDNN, for slices of at most these sizes.
std::unique_ptr<Method> make_method(Choice choice, const Operands& sizes, ir::Engine pass);

/// Of a convolution along two axes, for a slice with this many samples. The addresses are left null.
Operands sizes_of(const ir::Convolution& form, int64_t samples);

}  // namespace graft::cpu::convolution
