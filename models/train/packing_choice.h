#pragma once

#include <cstdint>

#include "models/data/dataset.h"
#include "models/families/model.h"
#include "models/train/sampler.h"
#include "ops/mode.h"

// Packing spares a model the work on padding, but it copies tokens around attention and needs more plans.
// Where batches of like length have little padding anyway, it loses. So the batches to come are counted both
// ways. Sizes alone decide, and so a resumed run, and each rank, chooses the same.

namespace graft {

/// How a data set is going to be used.
struct DataUse {
  Mode mode = Mode::eval;
  SamplerOptions batches;
  int64_t steps = 0;  ///< 0 for one epoch.
};

/// The data set, `packed` if the model then takes less time for it. It is one of `open_data`'s, or null.
/// Records also get dense targets, so the result is for `task_loss` alone.
SharedDataset packed_if_it_pays(const Model& model, SharedDataset data, const DataUse& use);
/// The same, for the batches of an `Evaluator`.
SharedDataset packed_to_evaluate(const Model& model, SharedDataset data, int64_t batch);

}  // namespace graft
