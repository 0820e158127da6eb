#pragma once

#include <cstdint>

#include "models/train/inputs.h"

// Linux grants memory that it does not have, and kills the process when it is filled. So a run adds up what
// it will need first.

namespace graft {

/// A routine's arena for the largest batch of a data set.
struct BatchMemory {
  int64_t bytes = 0;
  int64_t samples = 0;
  int64_t length = 0;  ///< 0 unless the samples' lengths vary.
};

/// In bytes.
struct MemoryNeed {
  int64_t weights = 0;
  int64_t gradients = 0;
  int64_t state = 0;  ///< Mostly the optimizer's.
  BatchMemory training;
  BatchMemory validation;
  int64_t filled = 0;  ///< The part of all this that the process holds already.
};

/// Of the tensors that the graph has declared. It allocates none, and passes over those whose sizes are open.
MemoryNeed stored_need(const Graph& graph);

/// Plans the routine for so many of the data set's longest samples. Gives 0 bytes if their sizes vary and the
/// data set does not tell their lengths.
BatchMemory plan_largest_batch(Routine& routine, Inputs& inputs, const Dataset& data, int64_t samples);

/// Throws, with the figures and what to change, if less memory is free.
void require_memory(const MemoryNeed& need);

}  // namespace graft
