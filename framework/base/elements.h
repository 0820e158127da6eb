#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <span>
#include <vector>

#include "framework/base/element_type.h"
#include "framework/base/exact_number.h"

// Reading and writing memory whose element type is known only at run time.

namespace graft {

/// What an element holds after it is given this value. An integer is truncated and saturated, and 0 for NaN.
template <class Stored, std::floating_point Number>
Stored to_stored(Number value) {
  if constexpr (std::is_integral_v<Stored>) {
    using Limits = std::numeric_limits<Stored>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<Number>(Limits::min())) return Limits::min();
    if (value >= static_cast<Number>(Limits::max())) return Limits::max();
  }
  if constexpr (std::is_arithmetic_v<Stored>) {
    return static_cast<Stored>(value);
  } else {
    return Stored::nearest(static_cast<float>(value));
  }
}

/// The same for a type that is known at run time. A bool holds 1 for all that is not 0, NaN too.
template <std::floating_point Number>
Number as_stored(ElementType type, Number value) {
  if (type == ElementType::boolean) return value != 0 ? 1 : 0;
  return with_stored_type(
      type, [&]<class Stored>(Stored) { return static_cast<Number>(to_stored<Stored>(value)); });
}

/// Whether an element of the type can hold just this number.
inline bool holds_exactly(ElementType type, ExactNumber value) { return as_stored(type, value) == value; }

/// Makes bools of bytes from outside, which may hold more than 0 and 1.
inline void make_bools(std::span<std::byte> bytes) {
  for (std::byte& each : bytes) each = static_cast<std::byte>(each != std::byte{0});
}

inline double read_element(ElementType type, const void* memory, int64_t index = 0) {
  return with_stored_type(type, [&]<class Stored>(Stored) {
    return static_cast<double>(static_cast<const Stored*>(memory)[index]);
  });
}

template <class Number>
std::vector<Number> read_elements(ElementType type, const void* memory, int64_t count) {
  return with_stored_type(type, [&]<class Stored>(Stored) {
    const auto* elements = static_cast<const Stored*>(memory);
    return std::vector<Number>(elements, elements + count);
  });
}

template <class Number>
void write_elements(ElementType type, void* memory, std::span<const Number> values) {
  if (type == ElementType::boolean) {
    std::ranges::transform(values, static_cast<uint8_t*>(memory), [](Number value) { return value != 0; });
    return;
  }
  with_stored_type(type, [&]<class Stored>(Stored) {
    std::ranges::transform(values, static_cast<Stored*>(memory), to_stored<Stored, Number>);
  });
}

template <std::floating_point Number>
void fill_elements(ElementType type, void* memory, int64_t count, Number value) {
  if (type == ElementType::boolean) value = as_stored(type, value);
  with_stored_type(type, [&]<class Stored>(Stored) {
    std::fill_n(static_cast<Stored*>(memory), count, to_stored<Stored>(value));
  });
}

}  // namespace graft
