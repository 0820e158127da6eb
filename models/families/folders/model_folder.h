#pragma once

#include <string>
#include <vector>

#include "framework/io/folder_files.h"
#include "models/families/folders/labels.h"
#include "models/families/model_file.h"
#include "models/families/settings.h"

// Hugging Face model folders, for every family that has a `FolderFormat`. `open_model_folder` is defined
// here.

namespace graft {

/// The files that `open_model_folder` needs of those listed, with the weights last. It reads only config.json
/// and the index of the shards, and throws if that shows that the folder cannot be opened.
std::vector<std::string> files_needed(const FolderListing& folder);

/// The files that a folder of this model may lack, but that change its results where they exist. Whoever
/// holds part of a folder must know of each that the whole has no such file. It reads only config.json.
std::vector<std::string> decisive_files(const FolderListing& folder);

/// The config.json of a model with these complete settings and weights in f32. Of the one among the
/// `original` files, it keeps what changes no result, such as the special tokens' ids. Throws if folders
/// cannot hold the family. The `labels` are those of a head on a trunk.
std::string config_text(const ModelSettings& settings, const FolderTexts& original,
                        const HeadLabels& labels = {});

/// What an exported folder calls a tensor of a model with these settings.
std::string stored_name(const std::string& tensor, const ModelSettings& settings);

/// Reads a folder's config.json and safetensors files as the settings and tensors of a family.
ModelFile open_model_folder(const std::string& folder);

}  // namespace graft
