#pragma once

#include <string>

#include "models/train/job.h"

// How a job's options, the model that it starts from and its data settle each other, in this order.
namespace graft {

/// The options' settings over those of the model to start from.
ModelSettings asked_settings(const JobOptions& options, const Metadata& start);

Data open_training_data(const JobOptions& options, const ModelSettings& asked, const Metadata& start);

/// With the kind and the sizes that the data call for. Throws if the kind cannot read them.
ModelSettings fitted_to(const Preprocessing& data, const std::string& source, ModelSettings settings);

}  // namespace graft
