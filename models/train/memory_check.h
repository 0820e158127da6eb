#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "framework/io/tensor_file.h"
#include "models/train/objective.h"

// Linux grants memory that it does not have, and kills the process when it is filled. So a run plans for its
// largest batch first, and splits its batches if that does not fit.

namespace graft {

enum class BatchPurpose : uint8_t {
  train,
  validate,
  apply,  ///< Outside training.
};

/// The batches that a routine is going to run on.
struct BatchesToFit {
  const Graph& graph;
  const Dataset& data;
  int64_t samples = 0;  ///< In the largest.
  Inputs& inputs;
  /// For whole batches, or for their parts. The first must exist already.
  std::function<Routine&(bool for_parts)> routine;
  /// What is computed of a batch, if that is more than a row for each sample.
  const Objective* objective = nullptr;
  BatchPurpose purpose = BatchPurpose::apply;
  int64_t other_bytes = 0;  ///< That the caller will take meanwhile.
};

/// How many samples to compute at once, and what that needs.
struct BatchMemory {
  MemoryUse use;
  int64_t samples = 0;
  int64_t length = 0;  ///< Of the longest, or 0 unless their lengths vary.
  BatchPurpose purpose = BatchPurpose::apply;
  std::string obstacle;  ///< Why a batch that does not fit was not split.
};

/// Plans for the longest samples: all of a batch or, if need be, as many as fit. If nothing fits, it gives
/// what needs least. Samples whose sizes vary, in a data set that does not tell their lengths, are taken to
/// fit.
///
/// Once batches are known to fit, the graph's routines refuse no plan, so that no run fails halfway.
BatchMemory fit_in_memory(const BatchesToFit& batches);

/// Throws, with the figures and what to change, unless it fits.
void require_fit(const Graph& graph, const BatchMemory& batch);

/// The same before any weight is loaded from `start`, which may be null, against what the machine has free.
/// The optimizer is yet to declare so many numbers for each that it trains.
void require_memory_for_weights(const Graph& graph, int64_t moments, const TensorFile* start);

}  // namespace graft
