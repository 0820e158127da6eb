#pragma once

#include <cstdint>

namespace graft::cpu {

/// An f32 is a sign bit, 8 bits that hold its exponent plus the bias, and the fraction.
inline constexpr int f32_fraction_bits = 23;
inline constexpr int32_t f32_exponent_bias = 127;
inline constexpr uint32_t f32_magnitude_bits = 0x7fffffff;

/// A bf16 is an f32 without this many of its lowest bits.
inline constexpr int bf16_dropped_bits = 16;

/// An f32 holds every integer whose magnitude is below this.
inline constexpr int64_t f32_exact_integers = int64_t{1} << (f32_fraction_bits + 1);

}  // namespace graft::cpu
