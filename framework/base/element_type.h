#pragma once

#include <cstdint>
#include <string_view>

namespace graft {

/// Values are f32; indices and counters are i32. Both take four bytes.
enum class ElementType : uint8_t { f32, i32 };

inline constexpr int64_t element_bytes = 4;

constexpr std::string_view to_string(ElementType type) { return type == ElementType::f32 ? "f32" : "i32"; }

}  // namespace graft
