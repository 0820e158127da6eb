#include "models/data/tokenizer/character_map.h"

#include <cstring>

#include <utf8proc.h>

#include "models/data/tokenizer/utf8.h"

namespace graft::tokenization {
namespace {

std::string from_base64(const JsonNode& node) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string_view digits = node.as_string();
  while (digits.ends_with('=')) digits.remove_suffix(1);
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : digits) {
    const size_t value = alphabet.find(digit);
    if (value == std::string_view::npos) throw node.error("is not Base64");
    bits = bits << 6U | value;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

/// A cell of the trie, as the Darts-clone library packs it. A node's child for a byte is at
/// node ^ offset ^ byte, and the value of a key that ends at the node is in its child for 0.
struct TrieUnit {
  uint32_t bits;

  uint32_t label() const { return bits & 0x800000FFU; }  // The top bit marks a value, which no byte equals.
  bool ends_a_key() const { return (bits & 0x100U) != 0; }
  uint32_t offset() const { return (bits >> 10U) << ((bits & 0x200U) != 0 ? 8U : 0U); }
  uint32_t value() const { return bits & 0x7FFFFFFFU; }
};

size_t end_of_grapheme(std::string_view valid, size_t at) {
  int32_t state = 0;
  Character last = character_at(valid, at);
  for (at += last.length; at < valid.size(); at += last.length) {
    const Character next = character_at(valid, at);
    if (utf8proc_grapheme_break_stateful(static_cast<int32_t>(last.code), static_cast<int32_t>(next.code),
                                         &state))
      break;
    last = next;
  }
  return at;
}

}  // namespace

CharacterMap::CharacterMap(const JsonNode& base64) {
  const std::string bytes = from_base64(base64);
  uint32_t trie_size = 0;
  if (bytes.size() >= sizeof trie_size) std::memcpy(&trie_size, bytes.data(), sizeof trie_size);
  const size_t trie_end = sizeof trie_size + trie_size;
  if (trie_size == 0 || trie_size % sizeof(uint32_t) != 0 || trie_end > bytes.size())
    throw base64.error("is damaged: its trie does not fit");
  units_.resize(trie_size / sizeof(uint32_t));
  std::memcpy(units_.data(), bytes.data() + sizeof trie_size, trie_size);
  replacements_ = bytes.substr(trie_end);
  if (first_invalid_byte(replacements_)) throw base64.error("is damaged: its replacements are not UTF-8");

  for (size_t code = 0; code < keeps_ascii_.size(); ++code) keeps_ascii_[code] = !look_up(utf8_of(code));
  keeps_ascii_['\r'] = false;  // With "\n" it is one grapheme, which no other pair in ASCII is.
}

std::optional<std::string_view> CharacterMap::look_up(std::string_view bytes) const {
  const auto unit_at = [&](uint32_t index) {
    if (index >= units_.size())
      throw Error("precompiled_charsmap: is damaged: its trie points outside itself");
    return TrieUnit{units_[index]};
  };
  uint32_t node = unit_at(0).offset();
  for (const unsigned char byte : bytes) {
    node ^= byte;
    if (byte == 0 || node >= units_.size()) break;
    const TrieUnit unit = unit_at(node);
    if (unit.label() != byte) break;
    node ^= unit.offset();
    if (!unit.ends_a_key()) continue;
    const uint32_t start = unit_at(node).value();
    if (start >= replacements_.size() || is_continuation(replacements_[start]))
      throw Error("precompiled_charsmap: is damaged: a key has no replacement");
    return replacements_.c_str() + start;
  }
  return std::nullopt;
}

// As in the `tokenizers` package: a short grapheme is replaced whole, even by a key that only starts it.
void CharacterMap::replace_grapheme(Rewriter& rewriter, TextRange grapheme) const {
  constexpr size_t longest_whole = 5;
  const auto replaces = [&](size_t at, size_t length) {
    const std::optional<std::string_view> replacement = look_up(rewriter.source().substr(at, length));
    if (replacement) rewriter.replace({.begin = at, .end = at + length}, *replacement);
    return replacement.has_value();
  };
  const size_t size = grapheme.end - grapheme.begin;
  if (size <= longest_whole && replaces(grapheme.begin, size)) return;
  for (size_t at = grapheme.begin; at < grapheme.end;) {
    const size_t length = character_at(rewriter.source(), at).length;
    replaces(at, length);
    at += length;
  }
}

void CharacterMap::operator()(Rewriter& rewriter) const {
  const std::string_view source = rewriter.source();
  for (size_t at = 0; at < source.size();) {
    const bool is_bare_ascii = is_ascii(source[at]) && (at + 1 == source.size() || is_ascii(source[at + 1]));
    if (is_bare_ascii && keeps_ascii_[source[at]]) {
      ++at;
      continue;
    }
    const size_t end = end_of_grapheme(source, at);
    replace_grapheme(rewriter, {.begin = at, .end = end});
    at = end;
  }
}

}  // namespace graft::tokenization
