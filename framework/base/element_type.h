#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <type_traits>

// The table of element types. Outside it and cpu/, code asks what a type is like, and not which one it is.

namespace graft {

/// How a tensor's numbers are stored. Arithmetic on floats is f32, and on integers exact.
enum class ElementType : uint8_t { f32, i32 };

struct ElementInfo {
  ElementType type;
  std::string_view name;
  std::string_view safetensors_name;
  int checkpoint_number;  ///< What checkpoints call it. It may never change.
};

inline constexpr std::array element_types{
    ElementInfo{.type = ElementType::f32, .name = "f32", .safetensors_name = "F32", .checkpoint_number = 0},
    ElementInfo{.type = ElementType::i32, .name = "i32", .safetensors_name = "I32", .checkpoint_number = 1},
};

/// Calls `use` with a value of the C++ type that stores one element.
template <class Use>
constexpr auto with_stored_type(ElementType type, const Use& use) {
  switch (type) {  // clang-format off
    case ElementType::f32: return use(float{});
    case ElementType::i32: return use(int32_t{});
  }  // clang-format on
  throw std::logic_error("unknown element type");
}

constexpr const ElementInfo& element_info(ElementType type) {
  return element_types.at(static_cast<size_t>(type));
}

constexpr std::string_view to_string(ElementType type) { return element_info(type).name; }

/// Of one element, in bytes.
constexpr int64_t size_of(ElementType type) {
  return with_stored_type(type, [](auto stored) { return int64_t{sizeof(stored)}; });
}

constexpr bool holds_integers(ElementType type) {
  return with_stored_type(type, [](auto stored) { return std::is_integral_v<decltype(stored)>; });
}

constexpr bool holds_floats(ElementType type) { return !holds_integers(type); }

/// Whether floats are stored just as arithmetic gives them, so that a store rounds nothing.
constexpr bool holds_full_floats(ElementType type) { return type == ElementType::f32; }

/// For messages: "floats" or "integers".
constexpr std::string_view kind_of_numbers(ElementType type) {
  return holds_floats(type) ? "floats" : "integers";
}

}  // namespace graft
