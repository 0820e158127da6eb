#pragma once

#include <string>

#include "models/data/preprocessing.h"
#include "models/families/settings.h"

// What both `Job` and `TrainedModel` require of a model.
namespace graft {

/// Throws, and says what to do, if the file at `path` holds a model of a family that is not registered.
void require_known_family(const std::string& kind, const std::string& path);

/// Throws if the model cannot see as many tokens as these data have in a window.
void check_window(const ModelSettings& model, const Preprocessing& data);

}  // namespace graft
