#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include "framework/tensor/tensor.h"

namespace graft {

/// A tensor or a number, and the line that uses it: C++ gives `a + b` no room for a default argument.
/// A number goes into the operator's code as a constant.
struct Operand {
  Operand(Tensor value, Where line = Where::current()) : tensor(std::move(value)), where(line) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number value, Where line = Where::current())
      : number(static_cast<ExactNumber>(value)), is_integral(std::is_integral_v<Number>), where(line) {}

  Tensor tensor;
  std::optional<ExactNumber> number;
  bool is_integral = false;  ///< The number was written as an integer: 2, not 2.0.
  Where where;
};

}  // namespace graft
