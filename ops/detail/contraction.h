#pragma once

#include "framework/tensor/tensor.h"

namespace graft::detail {

/// The einsum of three or more operands as a tree of einsums of two. Each step takes the cheapest pair.
Tensor contract_in_pairs(const std::string& spec, const std::vector<Tensor>& operands, Where where);

}  // namespace graft::detail
