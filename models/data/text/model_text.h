#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "models/data/chat/chat_template.h"
#include "models/data/tokenizer/tokenizer.h"

// How a pretrained model reads text. `files` are the text files of its folder, by name, as in
// `Preprocessing::files`, and errors call the model `name`.

namespace graft {

bool has_tokenizer(const std::map<std::string, std::string>& files);

/// Throws if the model has none.
Tokenizer tokenizer_of(const std::map<std::string, std::string>& files, const std::string& name);

std::optional<ChatTemplate> chat_template_of(const std::map<std::string, std::string>& files,
                                             const std::string& name);

/// The token that ends a text, if the files name one.
std::optional<int32_t> end_mark_of(const std::map<std::string, std::string>& files, const std::string& name,
                                   const Tokenizer& tokenizer);

}  // namespace graft
