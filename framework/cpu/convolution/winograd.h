#pragma once

#include <cstdint>
#include <memory>

#include "framework/cpu/convolution/method.h"
#include "framework/ir/code.h"

namespace graft::cpu::convolution {

/// Whether Winograd's method can compute the three passes, and saves time.
bool suits_winograd(const Operands& sizes);

/// Into how many tiles it cuts the features.
int64_t winograd_tiles(const Images& features);

/// For slices of at most these sizes.
std::unique_ptr<Method> make_winograd(const Operands& sizes, ir::Engine pass);

}  // namespace graft::cpu::convolution
