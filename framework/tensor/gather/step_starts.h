#pragma once

#include <map>
#include <set>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// For each request for forward code that starts a training step, the losses that the step backpropagates.
using StepStarts = std::map<const ForwardStep*, std::vector<TensorId>>;

/// A backprop belongs to the last request for its loss or, without one, for something computed from its loss.
/// The result points into the code.
StepStarts find_step_starts(const GraphState& state, const Steps& code);

/// Whether one of those steps starts in the code.
bool holds_step(const Steps& code, const StepStarts& starts);

/// Adds the tensors whose values the code's statements and calls may write.
void collect_written(const GraphState& state, const Steps& code, std::set<TensorId>& written);

}  // namespace graft::detail
