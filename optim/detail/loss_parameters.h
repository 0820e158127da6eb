#pragma once

#include <vector>

#include "framework/tensor/graph.h"

namespace graft::detail {

/// The parameters behind the loss, frozen ones too. They are sorted by name, since the order of their
/// creation can be up to the compiler.
std::vector<Tensor> all_parameters_of(const Tensor& loss);

/// Whether a gradient flows from the loss to this tensor, given what is frozen now.
bool gradient_reaches(const Tensor& loss, const Tensor& tensor);

}  // namespace graft::detail
