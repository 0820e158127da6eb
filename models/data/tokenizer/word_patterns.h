#pragma once

#include <cstddef>
#include <string_view>

// The regular expressions that cut most published models' text into words, as plain code: it is several times
// as fast as an engine, and takes linear time. Each function gives the end of the match at `at`. There always
// is one, of at least one character.

namespace graft::tokenization {

inline constexpr std::string_view gpt2_regex =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
size_t end_of_gpt2_word(std::string_view valid, size_t at);

inline constexpr std::string_view llama3_regex =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
size_t end_of_llama3_word(std::string_view valid, size_t at);

/// Llama 3's, but each digit is a word.
inline constexpr std::string_view qwen_regex =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
size_t end_of_qwen_word(std::string_view valid, size_t at);

}  // namespace graft::tokenization
