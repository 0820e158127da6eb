#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "framework/base/element_type.h"

// Reading and writing memory whose element type is known only at run time.

namespace graft {

/// What an element holds after it is given this value. An integer is truncated and saturated, and 0 for NaN.
template <class Stored>
Stored to_stored(double value) {
  if constexpr (std::is_integral_v<Stored>) {
    using Limits = std::numeric_limits<Stored>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
  }
  if constexpr (std::is_arithmetic_v<Stored>) {
    return static_cast<Stored>(value);
  } else {
    return Stored::nearest(static_cast<float>(value));
  }
}

/// The same for a type that is known at run time.
inline double as_stored(ElementType type, double value) {
  return with_stored_type(
      type, [&]<class Stored>(Stored) { return static_cast<double>(to_stored<Stored>(value)); });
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
  with_stored_type(type, [&]<class Stored>(Stored) {
    std::ranges::transform(values, static_cast<Stored*>(memory), to_stored<Stored>);
  });
}

inline void fill_elements(ElementType type, void* memory, int64_t count, double value) {
  with_stored_type(type, [&]<class Stored>(Stored) {
    std::fill_n(static_cast<Stored*>(memory), count, to_stored<Stored>(value));
  });
}

}  // namespace graft
