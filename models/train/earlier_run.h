#pragma once

#include <optional>
#include <string>

#include "framework/base/precision.h"
#include "framework/parallel/collectives.h"
#include "models/data/preprocessing.h"

// What a job takes from the run that it resumes, as an older Graft may have begun that in another way.

namespace graft {

/// The preprocessing of the run in this folder, if there is one and it was fitted by earlier rules than
/// today's. The run's weights depend on it, so resuming must not fit it again. All ranks call this, and the
/// first reads.
std::optional<Preprocessing> earlier_preprocessing(const std::string& folder, Communicator& ranks);

/// Whether the folder has a run, and its model has no dropout. All ranks call this, and the first reads.
bool ran_without_dropout(const std::string& folder, Communicator& ranks);

/// That of the run in this folder, or f32 if there is none. All ranks call this, and the first reads.
Precision precision_of_run(const std::string& folder, Communicator& ranks);

}  // namespace graft
