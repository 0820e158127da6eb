#pragma once

#include <string>
#include <vector>

#include "framework/schedule/machine.h"
#include "models/data/dataset.h"
#include "models/families/model.h"

// What a user should be told of the precision: that the one asked for gains little, or that another would
// gain much. Both are guessed from the sizes of the model's layers, so nothing is compiled for them.

namespace graft {

/// Roughly how much a model is going to compute.
struct ModelWork {
  double rows = 0;       ///< Tokens, patches or samples that go through it many at a time.
  double generated = 0;  ///< Tokens that it writes one at a time.
  bool trains = false;   ///< If not, all its weights count as frozen.
};

/// Of one pass over the data.
ModelWork work_on(const Model& model, const Dataset& data);

/// At most one note of each kind, for this machine.
std::vector<std::string> notes_on_precision(const Model& model, const ModelWork& work);
/// The same for any machine.
std::vector<std::string> notes_on_precision(const Model& model, const ModelWork& work,
                                            const scheduler::Machine& machine);

}  // namespace graft
