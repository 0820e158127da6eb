#pragma once

#include <map>
#include <string>
#include <vector>

#include "optim/optimizer.h"

// What an optimizer's options come to for a loss's parameters.

namespace graft::detail {

/// An empty filter picks them all.
std::vector<Tensor> picked_by(const ParameterFilter& filter, std::vector<Tensor> parameters);

/// The loss's parameters that are not frozen and that the filter picks. Throws if there are none.
std::vector<Tensor> parameters_to_train(const std::string& optimizer, const Tensor& loss,
                                        const ParameterFilter& only);

/// The number of the first group that picks it. The last group must pick any.
size_t group_of(const OptimizerSpec& spec, const Tensor& parameter);

/// The groups, the filters and the rule's own options as text, by name. Throws if a group or a filter gets
/// none of the parameters.
std::map<std::string, std::string> settings_of(const OptimizerSpec& spec,
                                               const std::vector<Tensor>& parameters);

}  // namespace graft::detail
