#pragma once

#include <optional>
#include <string>

#include "models/train/job.h"

// How a job's options, the model that it starts from and its data settle each other, in this order.
namespace graft {

/// Whether training images are changed at random.
bool augments(const JobOptions& options);

/// The options' settings over those of the model to start from.
ModelSettings asked_settings(const JobOptions& options, const Metadata& start);

/// `inherited` is the preprocessing of the model to start from.
Data open_training_data(const JobOptions& options, const ModelSettings& asked,
                        const std::optional<Preprocessing>& inherited);

/// With the kind and the sizes that the data call for. Throws if the kind cannot read them.
ModelSettings fitted_to(const Preprocessing& data, const std::string& source, ModelSettings settings);

/// Whether the data ask for other outputs than the model to start from has.
bool needs_new_head(const Preprocessing& inherited, const Preprocessing& data);

}  // namespace graft
