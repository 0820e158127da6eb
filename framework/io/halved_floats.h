#pragma once

#include <cstddef>
#include <span>

// The weights of most published models are bf16, which is the upper half of an f32. While they are frozen,
// their lower halves stay zero, and need not be stored.

namespace graft {

/// Whether the lower half of each of these f32 is zero.
bool can_halve(std::span<const std::byte> floats);

/// Writes the upper halves. `halves` must be half as long as `floats`.
void halve(std::span<const std::byte> floats, std::span<std::byte> halves);
/// The other way round.
void restore_halved(std::span<const std::byte> halves, std::span<std::byte> floats);

}  // namespace graft
