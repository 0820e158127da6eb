#pragma once

#include "framework/cpu/convolution/method.h"
#include "framework/ir/convolution.h"

namespace graft::cpu::convolution {

/// Null if the pass is left to oneDNN. It goes by the sizes of one sample, so a sample is computed in the
/// same way in any batch.
const Method* choose_method(const ir::Convolution& form, ir::Engine pass);

// The rest is for a pass that has a method.

/// The addresses are left null.
Operands sizes_of(const ir::Convolution& form, ir::Engine pass);

/// Whether the method takes `form.image` or `form.features` as it lies. Otherwise it needs a copy that lies
/// channels-last.
bool takes_image(const ir::Convolution& form, ir::Engine pass);
bool takes_features(const ir::Convolution& form);

}  // namespace graft::cpu::convolution
