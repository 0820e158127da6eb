#pragma once

#include <string>
#include <vector>

#include <graft/tensor/graph.h>

namespace graft::detail {

/// The parameters behind the loss, frozen ones too. They are sorted by name, since the order of their
/// creation can be up to the compiler.
std::vector<Tensor> all_parameters_of(const Tensor& loss);

/// Whether a gradient flows from the loss to this tensor, given what is frozen now.
bool gradient_reaches(const Tensor& loss, const Tensor& tensor);

/// For code that is written for the parameters that are not frozen now: makes its compile fail if those are
/// others by then. `call` names what wrote the code.
void require_same_parameters_at_compile(const Tensor& loss, const std::string& call);

}  // namespace graft::detail
