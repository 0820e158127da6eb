#pragma once

#include <string>

#include "framework/io/folder_files.h"

// What a model's other files say about its tokenizer. `name` is the model's, for messages.

namespace graft {

/// The text of tokenizer.json, with the changes that transformers and sentence-transformers make as they load
/// it.
std::string configured_tokenizer(const FolderTexts& files, const std::string& name);

/// Whether transformers would cut a text that is too long at its start.
bool asks_to_cut_starts(const FolderTexts& files, const std::string& name);

}  // namespace graft
