#pragma once

#include "models/train/fit_options.h"
#include "models/train/run_state.h"

// What the ranks of a run do together before its first step.

namespace graft {

/// Throws on a rank whose model, data, settings or number of threads are not those of rank 0. It would drift
/// apart from the others, or wait for an exchange that they do not make.
void require_same_run(const Graph& graph, const Metadata& metadata, const FitOptions& options, int64_t steps);

/// Gives every rank the weights, the training state and the figures of rank 0, which may have resumed a run.
void start_as_first_rank(const Graph& graph, RunState& state);

}  // namespace graft
