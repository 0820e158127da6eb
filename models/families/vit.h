#pragma once

#include <cstdint>
#include <string>

#include "models/families/folders/folder_format.h"
#include "models/families/settings.h"
#include "models/layers/position_grid.h"

// What vit.cpp, which has the model, shares with vit_folder.cpp.

namespace graft::families {

/// The complete settings of a `vit`, each in its own type. docs/models.md says what they mean.
struct VitSettings {
  explicit VitSettings(const ModelSettings& s);

  std::string variant;
  int64_t width;
  int64_t heads;
  int64_t patch;
  /// That for which it has positions.
  PatchGrid grid;
  int64_t mlp_width;
  std::string activation;
  double norm_epsilon;
  bool qkv_bias;
  /// What the scales start at, or 0 if there are none.
  double layer_scale;
  double dropout;
  double attention_dropout;
};

/// Stretches a table of positions [1, 1 + patches, width] to another grid. The class token's stays as it is.
Tensor vit_positions(const Tensor& positions, PatchGrid from, PatchGrid to);

FolderFormat vit_folders();

}  // namespace graft::families
