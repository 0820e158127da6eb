#pragma once

#include <optional>

#include "framework/parallel/collectives.h"
#include "models/data/preprocessing.h"
#include "models/train/fit_options.h"

namespace graft {

/// The preprocessing of the run that is to be resumed, if it was fitted by earlier rules than today's. The
/// run's weights depend on it, so it must not be fitted again. All ranks call this, and the first one reads.
std::optional<Preprocessing> earlier_preprocessing(const FitOptions& options, Communicator& ranks);

}  // namespace graft
