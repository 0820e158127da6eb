#pragma once

#include "framework/ir/code.h"
#include "framework/schedule/pipeline.h"

/// When a frozen weight is quantised: in each run, or once for all runs.
namespace graft::scheduler {

/// Moves the quantisation of each weight that multiplies many rows to just before its products. The others
/// make the program's first kernel.
void place_quantised_weights(ir::Program& program, const Options& options);

/// Takes that kernel out of a program that has been through all passes, for a caller that keeps its results
/// from run to run. Gives its sections, one for each weight.
ir::Code take_kept_weights(ir::Program& program);

}  // namespace graft::scheduler
