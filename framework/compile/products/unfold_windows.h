#pragma once

#include "framework/ir/product.h"

namespace graft::compile {

/// If the product is the gradient of a convolution's filter for each sample, appends it as a batched matmul.
bool try_to_unfold_windows(const ir::Assignment& assignment, const ir::Product& factors, ir::Nodes& nodes,
                           ir::Code& out);

}  // namespace graft::compile
