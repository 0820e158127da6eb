#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/families/folders/folder_format.h"
#include "models/families/settings.h"

// What resnet.cpp, which has the model, shares with resnet_folder.cpp.

namespace graft::families {

/// The complete settings of a `resnet`, each in its own type. docs/models.md says what they mean.
struct ResNetSettings {
  explicit ResNetSettings(const ModelSettings& s);

  /// The channels inside a block whose result has so many.
  int64_t inner_channels(int64_t channels) const;

  bool has_timm_names;
  /// For each stage. Empty if the setting is malformed.
  std::vector<int64_t> blocks;
  bool bottleneck;
  int64_t groups;
  int64_t group_width;
  std::string stem;
  bool pooled_shortcut;
  bool stride_in_first_stage;
  bool stride_in_first_conv;
};

/// How many times as many channels a bottleneck block has at its ends as inside.
inline constexpr int64_t bottleneck_expansion = 4;

FolderFormat resnet_folders();

}  // namespace graft::families
