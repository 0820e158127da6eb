#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace graft {

/// What matmuls multiply in. Sums, norms, the loss, trained weights and the optimizer stay f32.
enum class Precision : uint8_t {
  f32,
  /// Operands are rounded to bf16. A CPU that cannot multiply bf16 multiplies in f32.
  bf16,
  /// A frozen weight and what it multiplies are rounded to 8 bits. Other products are as in `bf16`.
  int8,
};

inline constexpr std::array precisions{Precision::f32, Precision::bf16, Precision::int8};

constexpr std::string_view to_string(Precision precision) {
  constexpr auto names = std::to_array<std::string_view>({"f32", "bf16", "int8"});
  return names.at(static_cast<size_t>(precision));
}

}  // namespace graft
