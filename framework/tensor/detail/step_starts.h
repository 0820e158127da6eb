#pragma once

#include <map>

#include <graft/tensor/detail/state.h>

namespace graft::detail {

/// For each request for forward code that starts a training step, the losses that the step backpropagates.
using StepStarts = std::map<const ForwardStep*, std::vector<TensorId>>;

/// A backprop belongs to the last request for its loss or, without one, for something computed from its loss.
/// The result points into the code.
StepStarts find_step_starts(const GraphState& state, const Steps& code);

}  // namespace graft::detail
