#pragma once

#include "models/families/folders/model_config.h"
#include "models/families/settings.h"
#include "models/layers/rotary.h"
#include "optim/option_checks.h"

// A `Rotary` as the settings "rope_*" of a family, and as keys of a config.json.

namespace graft {

OwnSettings rotary_settings(const Rotary& rotary);
/// Of complete settings.
Rotary rotary_of(const ModelSettings& settings);
void check_rotary(const ModelSettings& settings, const OptionChecks& checks);

/// Reads `rope_parameters`, or `rope_theta` and `rope_scaling` as transformers wrote them before version 5.
Rotary rotary_from_config(ModelConfig& config, int64_t context);
/// In the older spelling, which every version reads.
JsonMembers rotary_to_config(const Rotary& rotary);

}  // namespace graft
