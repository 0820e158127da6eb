#pragma once

#include <string>
#include <vector>

#include "framework/tensor/graph.h"

namespace graft::detail {

/// Declares the checksums by which `load` tells the state of one optimizer or average from another's: of its
/// parameters, and of those with its loss, and with its settings too.
void declare_identity(const Scope& scope, const std::vector<Tensor>& parameters, const Tensor& loss,
                      const std::string& settings);

/// "3 parameters with the checksum 1290483311"
std::string parameters_text(const std::vector<Tensor>& parameters);

}  // namespace graft::detail
