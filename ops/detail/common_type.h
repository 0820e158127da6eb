#pragma once

#include <algorithm>
#include <vector>

#include <graft/tensor/tensor.h>

namespace graft::detail {

/// The type of what is added up, multiplied or joined from these: i32 if all hold integers.
inline ElementType common_type(const std::vector<Tensor>& operands) {
  const auto holds_integers = [](const Tensor& t) { return t.type() == ElementType::i32; };
  return std::ranges::all_of(operands, holds_integers) ? ElementType::i32 : ElementType::f32;
}

}  // namespace graft::detail
