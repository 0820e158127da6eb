#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "framework/io/array.h"

namespace graft {

/// Texts as an encoder's tokens, one after another. `TextReader` makes them.
struct PackedTexts {
  Array ids;
  std::vector<int64_t> starts;  ///< Of each text, and then the end of the last.
  std::vector<uint8_t> types;   ///< For each id. Empty unless the texts are pairs.
  int64_t limit = 0;            ///< The most tokens that one may have.
  std::vector<int64_t> cut;     ///< The numbers of those that had more.

  int64_t size() const { return std::ssize(starts) - 1; }
  int64_t length_of(int64_t number) const { return starts[number + 1] - starts[number]; }
  std::vector<int64_t> lengths() const;
  /// Equal for texts of equal tokens.
  std::string_view bytes_of(int64_t number) const;
};

uint64_t fingerprint_of(const PackedTexts& texts, uint64_t seed);

}  // namespace graft
