#pragma once

#include <optional>
#include <string>

#include "framework/io/folder_files.h"
#include "models/families/settings.h"

// `EmbeddingSteps` in a folder of sentence-transformers. Its modules.json lists a Transformer, a Pooling,
// any number of Dense, and perhaps a Normalize. Each but the first has a sub-folder, such as "2_Dense".

namespace graft::families {

/// Changes nothing if the folder has no modules.json. Refuses, by name, what would change the embeddings and
/// is not among the steps.
void read_sentence_modules(const FolderListing& folder, ModelSettings& settings);

/// Replaces the modules among the files. A model with a head has none.
void write_sentence_modules(const ModelSettings& settings, FolderTexts& files);

/// The model's name for a tensor such as "2_Dense/linear.weight", and none for any other.
std::optional<std::string> name_of_dense_tensor(const std::string& stored);
/// The way back. Other names stay as they are.
std::string stored_name_of_dense_tensor(const std::string& name);

}  // namespace graft::families
