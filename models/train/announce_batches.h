#pragma once

#include <cstdint>

#include "framework/tensor/routine.h"
#include "models/train/inputs.h"
#include "models/train/sampler.h"

namespace graft {

/// Tells the routine the sizes of the batches from one step up to another, so that it makes their plans on
/// several threads. Only for token ids of varying length, which need many plans and are quick to load.
void announce_batches(Routine& routine, Inputs& inputs, Sampler& sampler, int64_t first_step,
                      int64_t end_step);

}  // namespace graft
