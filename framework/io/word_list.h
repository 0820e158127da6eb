#pragma once

#include <optional>
#include <string>

#include "framework/io/folder_files.h"

namespace graft {

/// The tokenizer.json that transformers makes of a folder's vocab.txt, a token a line, and of the settings
/// beside it. None unless those files are for BERT's WordPiece. `folder` is for messages.
std::optional<std::string> tokenizer_from_word_list(const FolderTexts& files, const std::string& folder);

}  // namespace graft
