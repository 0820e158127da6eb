#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/data/chat/chat_template.h"
#include "models/data/tokenizer/tokenizer.h"

// How a pretrained model reads text. `files` are the text files of its folder, by name, as in
// `Preprocessing::files`, and errors call the model `name`.

namespace graft {

bool has_tokenizer(const std::map<std::string, std::string>& files);

/// Throws if the model has none. It lowers the case first if a sentence-transformers folder asks for that.
Tokenizer tokenizer_of(const std::map<std::string, std::string>& files, const std::string& name);

std::optional<ChatTemplate> chat_template_of(const std::map<std::string, std::string>& files,
                                             const std::string& name);

/// The token that ends a text, if the files name one.
std::optional<int32_t> end_mark_of(const std::map<std::string, std::string>& files, const std::string& name,
                                   const Tokenizer& tokenizer);

/// Whether the words spell the end mark and yet stay text, which their writer hardly expects.
bool spells_end_mark(const Tokenizer& tokenizer, std::string_view words, std::optional<int32_t> end_mark);

/// The tokens of a text that more is to follow: without the end mark that some tokenizers put after each
/// text.
std::vector<int32_t> encode_open_text(const Tokenizer& tokenizer, std::string_view words,
                                      std::optional<int32_t> end_mark);

}  // namespace graft
