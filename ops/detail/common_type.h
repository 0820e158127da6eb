#pragma once

#include <algorithm>
#include <vector>

#include "framework/tensor/tensor.h"

namespace graft::detail {

/// The type of what is added up, multiplied or joined from these: i32 if all hold integers.
inline ElementType common_type(const std::vector<Tensor>& operands) {
  const auto is_integer = [](const Tensor& t) { return holds_integers(t.type()); };
  return std::ranges::all_of(operands, is_integer) ? ElementType::i32 : ElementType::f32;
}

}  // namespace graft::detail
