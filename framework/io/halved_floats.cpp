#include "framework/io/halved_floats.h"

#include <array>
#include <cstdint>
#include <cstring>

namespace graft {
namespace {

constexpr int half_bits = 16;

// Loops over a local block of a fixed size are vectorised at -O2, and need no alignment.
constexpr size_t floats_in_block = 32;

template <class Number>
using BlockOf = std::array<Number, floats_in_block>;

/// From the `first` number on. Past the end, it holds zeros.
template <class Number>
BlockOf<Number> load_block(std::span<const std::byte> bytes, size_t first) {
  const std::span<const std::byte> rest = bytes.subspan(first * sizeof(Number));
  BlockOf<Number> block;
  if (rest.size() >= sizeof block) {
    std::memcpy(block.data(), rest.data(), sizeof block);
  } else {
    block = {};
    std::memcpy(block.data(), rest.data(), rest.size());
  }
  return block;
}

template <class From, class To, class Convert>
void convert_blocks(std::span<const std::byte> from, std::span<std::byte> to, const Convert& convert) {
  for (size_t first = 0; first < from.size() / sizeof(From); first += floats_in_block) {
    const BlockOf<From> given = load_block<From>(from, first);
    BlockOf<To> converted;
    for (size_t i = 0; i < floats_in_block; ++i) converted[i] = convert(given[i]);
    const std::span<std::byte> rest = to.subspan(first * sizeof(To));
    if (rest.size() >= sizeof converted) {
      std::memcpy(rest.data(), converted.data(), sizeof converted);
    } else {
      std::memcpy(rest.data(), converted.data(), rest.size());
    }
  }
}

}  // namespace

bool can_halve(std::span<const std::byte> floats) {
  for (size_t first = 0; first < floats.size() / sizeof(float); first += floats_in_block) {
    uint32_t any_bits = 0;
    for (const uint32_t bits : load_block<uint32_t>(floats, first)) any_bits |= bits;
    if (static_cast<uint16_t>(any_bits) != 0) return false;
  }
  return true;
}

void halve(std::span<const std::byte> floats, std::span<std::byte> halves) {
  convert_blocks<uint32_t, uint16_t>(floats, halves,
                                     [](uint32_t bits) { return static_cast<uint16_t>(bits >> half_bits); });
}

void restore_halved(std::span<const std::byte> halves, std::span<std::byte> floats) {
  convert_blocks<uint16_t, uint32_t>(halves, floats,
                                     [](uint16_t bits) { return uint32_t{bits} << half_bits; });
}

}  // namespace graft
