#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <type_traits>

// The table of element types: all that files store, and among them those that a graph's tensors may have.
// Outside it and cpu/, code asks what a type is like, and not which one it is.

namespace graft {

/// How numbers are stored. Arithmetic on floats is f32, and on integers exact.
enum class ElementType : uint8_t { f32, i32, f64, f16, bf16, i64, i16, i8, u64, u32, u16, u8, boolean };

struct ElementInfo {
  ElementType type;
  std::string_view name;

  // What each file format calls the type, if it has it. A checkpoint's number may never change.
  std::string_view safetensors_name;
  std::optional<std::string_view> npy_name;
  std::optional<int> idx_code;
  std::optional<int> checkpoint_number;

  /// Whether a graph's tensors may have it. Numbers of the other types become f32 or i32 as they are read.
  bool for_tensors = false;
};

/// In the order of the enum.
// clang-format off
inline constexpr auto element_types = std::to_array<ElementInfo>({
    {.type = ElementType::f32, .name = "f32", .safetensors_name = "F32", .npy_name = "f4", .idx_code = 0x0D,
     .checkpoint_number = 0, .for_tensors = true},
    {.type = ElementType::i32, .name = "i32", .safetensors_name = "I32", .npy_name = "i4", .idx_code = 0x0C,
     .checkpoint_number = 1, .for_tensors = true},
    {.type = ElementType::f64, .name = "f64", .safetensors_name = "F64", .npy_name = "f8", .idx_code = 0x0E},
    {.type = ElementType::f16, .name = "f16", .safetensors_name = "F16", .npy_name = "f2",
     .checkpoint_number = 2, .for_tensors = true},
    {.type = ElementType::bf16, .name = "bf16", .safetensors_name = "BF16", .checkpoint_number = 3,
     .for_tensors = true},
    {.type = ElementType::i64, .name = "i64", .safetensors_name = "I64", .npy_name = "i8",
     .checkpoint_number = 6, .for_tensors = true},
    {.type = ElementType::i16, .name = "i16", .safetensors_name = "I16", .npy_name = "i2", .idx_code = 0x0B},
    {.type = ElementType::i8, .name = "i8", .safetensors_name = "I8", .npy_name = "i1", .idx_code = 0x09,
     .checkpoint_number = 4, .for_tensors = true},
    {.type = ElementType::u64, .name = "u64", .safetensors_name = "U64", .npy_name = "u8"},
    {.type = ElementType::u32, .name = "u32", .safetensors_name = "U32", .npy_name = "u4"},
    {.type = ElementType::u16, .name = "u16", .safetensors_name = "U16", .npy_name = "u2"},
    {.type = ElementType::u8, .name = "u8", .safetensors_name = "U8", .npy_name = "u1", .idx_code = 0x08,
     .checkpoint_number = 5, .for_tensors = true},
    {.type = ElementType::boolean, .name = "bool", .safetensors_name = "BOOL", .npy_name = "b1",
     .checkpoint_number = 7, .for_tensors = true},
});
// clang-format on

/// IEEE half precision: a sign, 5 bits of exponent and 10 of fraction.
struct Float16 {
  uint16_t bits;

  /// Ties go to the even neighbour, and what is too large becomes infinite.
  static Float16 nearest(float value);

  operator float() const {
    constexpr uint32_t sign_bit = 0x8000;
    constexpr uint32_t smallest_normal = 0x0400;
    constexpr uint32_t infinity = 0x7C00;
    constexpr uint32_t f32_infinity = 0x7F800000;
    constexpr float exponent_bias_ratio = 0x1p112F;  // The bias is 127 in f32, and 15 here.
    const uint32_t magnitude = bits & ~sign_bit;
    const uint32_t in_f32_places = magnitude << 13U;

    float value = 0;
    if (magnitude < smallest_normal) {
      value = static_cast<float>(magnitude) * 0x1p-24F;
    } else if (magnitude < infinity) {
      value = std::bit_cast<float>(in_f32_places) * exponent_bias_ratio;
    } else {
      value = std::bit_cast<float>(in_f32_places | f32_infinity);
    }
    return magnitude == bits ? value : -value;
  }
};

/// The upper half of an f32.
struct BFloat16 {
  uint16_t bits;

  /// Rounds as `Float16::nearest` does.
  static BFloat16 nearest(float value);

  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16U); }
};

constexpr const ElementInfo& element_info(ElementType type) {
  return element_types.at(static_cast<size_t>(type));
}

/// A type of the table as a C++ type, with the one that stores an element.
template <ElementType which, class StoredType>
struct StoredAs {
  static constexpr ElementType type = which;
  using Stored = StoredType;
};

/// Calls `use` with the type's `StoredAs`, and so compiles it for every type of the table.
template <class Use>
constexpr auto with_storage(ElementType type, const Use& use) {
  using enum ElementType;
  switch (type) {  // clang-format off
    case f32: return use(StoredAs<f32, float>{});
    case i32: return use(StoredAs<i32, int32_t>{});
    case f64: return use(StoredAs<f64, double>{});
    case f16: return use(StoredAs<f16, Float16>{});
    case bf16: return use(StoredAs<bf16, BFloat16>{});
    case i64: return use(StoredAs<i64, int64_t>{});
    case i16: return use(StoredAs<i16, int16_t>{});
    case i8: return use(StoredAs<i8, int8_t>{});
    case u64: return use(StoredAs<u64, uint64_t>{});
    case u32: return use(StoredAs<u32, uint32_t>{});
    case u16: return use(StoredAs<u16, uint16_t>{});
    case u8: return use(StoredAs<u8, uint8_t>{});
    case boolean: return use(StoredAs<boolean, uint8_t>{});
  }  // clang-format on
  throw std::logic_error("unknown element type");
}

/// Calls `use` with a value of the C++ type that stores one element of a tensor. It is compiled only for the
/// types that tensors may have.
template <class Use>
constexpr auto with_stored_type(ElementType type, const Use& use) {
  using Result = decltype(use(float{}));
  return with_storage(type, [&]<class Storage>(Storage) -> Result {
    if constexpr (element_info(Storage::type).for_tensors) {
      return use(typename Storage::Stored{});
    } else {
      throw std::logic_error("no tensor has this element type");
    }
  });
}

/// The type that a column of the table calls so, as in `find_element_type(&ElementInfo::npy_name, "f4")`.
template <class Cell, class Name>
constexpr std::optional<ElementType> find_element_type(Cell ElementInfo::* column, const Name& name) {
  for (const ElementInfo& info : element_types) {
    if (info.*column == name) return info.type;
  }
  return std::nullopt;
}

constexpr std::string_view to_string(ElementType type) { return element_info(type).name; }

/// Of one element, in bytes.
constexpr int64_t size_of(ElementType type) {
  return with_storage(type, []<class Storage>(Storage) { return int64_t{sizeof(typename Storage::Stored)}; });
}

constexpr bool holds_integers(ElementType type) {
  return with_storage(type,
                      []<class Storage>(Storage) { return std::is_integral_v<typename Storage::Stored>; });
}

constexpr bool holds_floats(ElementType type) { return !holds_integers(type); }

/// Whether floats are stored just as arithmetic gives them, so that a store rounds nothing.
constexpr bool holds_full_floats(ElementType type) { return type == ElementType::f32; }

/// Whether an element has fewer bits than arithmetic on it, so that a store rounds or saturates.
constexpr bool is_narrow(ElementType type) { return size_of(type) < size_of(ElementType::f32); }

/// For messages: "floats" or "integers".
constexpr std::string_view kind_of_numbers(ElementType type) {
  return holds_floats(type) ? "floats" : "integers";
}

/// i32 for all integers, and f32 for all floats: what a batch holds, and what a file's numbers are read as.
constexpr ElementType type_of_32_bits(ElementType type) {
  return holds_integers(type) ? ElementType::i32 : ElementType::f32;
}

/// The type that arithmetic on such numbers has: f32, i32 or i64.
constexpr ElementType arithmetic_type(ElementType type) {
  return type == ElementType::i64 ? type : type_of_32_bits(type);
}

/// For a type that is not `for_tensors`. Throws an error that starts with `owner` and lists those that are.
[[noreturn]] void refuse_tensor_type(ElementType type, std::string_view owner);

}  // namespace graft
