#include "framework/base/element_type.h"

#include <cmath>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft {
namespace {

constexpr bool rows_are_sound() {
  for (size_t row = 0; row < element_types.size(); ++row) {
    const ElementInfo& info = element_types[row];
    if (static_cast<size_t>(info.type) != row) return false;
    if (info.for_tensors && !info.checkpoint_number) return false;
  }
  return true;
}
static_assert(rows_are_sound(), "the rows follow the enum, and a type for tensors has a checkpoint number");

// Drops the lowest bits, and rounds to the nearest or, in a tie, to the even. In a float's bits, a carry out
// of the fraction raises the exponent, just as it should.
uint32_t without_low_bits(uint32_t bits, uint32_t count) {
  const uint32_t just_under_half = (1U << (count - 1)) - 1;
  const uint32_t is_odd = (bits >> count) & 1U;
  return (bits + just_under_half + is_odd) >> count;
}

uint32_t f16_bits_of_magnitude(float magnitude) {
  constexpr uint32_t infinity = 0x7C00;
  constexpr uint32_t quiet_nan = 0x7E00;
  constexpr uint32_t dropped_bits = 23 - 10;
  constexpr uint32_t bias_difference = (127U - 15U) << 23U;
  constexpr float smallest_normal = 0x1p-14F;
  if (std::isnan(magnitude)) return quiet_nan;
  if (magnitude >= 0x1p16F) return infinity;
  if (magnitude < smallest_normal) return static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  return without_low_bits(std::bit_cast<uint32_t>(magnitude) - bias_difference, dropped_bits);
}

}  // namespace

Float16 Float16::nearest(float value) {
  const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  return {static_cast<uint16_t>(sign | f16_bits_of_magnitude(std::abs(value)))};
}

BFloat16 BFloat16::nearest(float value) {
  constexpr uint16_t quiet_nan = 0x7FC0;
  if (std::isnan(value)) return {quiet_nan};
  return {static_cast<uint16_t>(without_low_bits(std::bit_cast<uint32_t>(value), 16))};
}

void refuse_tensor_type(ElementType type, std::string_view owner) {
  std::vector<std::string_view> allowed;
  for (const ElementInfo& info : element_types) {
    if (info.for_tensors) allowed.push_back(info.name);
  }
  throw Error(
      text(owner, " cannot be of type ", to_string(type), ": a tensor holds one of ", join(allowed, ", ")));
}

}  // namespace graft
