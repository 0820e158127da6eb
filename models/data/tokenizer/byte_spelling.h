#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "models/data/tokenizer/piece.h"

// The two ways in which a vocabulary names raw bytes.

namespace graft::tokenization {

/// Byte-level models spell each byte as one visible character: " é" becomes "ĠÃ©".
void spell_bytes(Rewriter& rewriter);

/// The reverse. Gives nothing if a character spells no byte.
std::optional<std::string> bytes_spelt_by(std::string_view token);

/// Models with byte fallback have a token for each byte: "<0x0A>".
std::string byte_token(unsigned char byte);

/// The reverse.
std::optional<char> byte_of_token(std::string_view token);

}  // namespace graft::tokenization
