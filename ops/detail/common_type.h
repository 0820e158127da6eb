#pragma once

#include <algorithm>
#include <vector>

#include "framework/tensor/tensor.h"

namespace graft::detail {

/// The type of what is added up or multiplied from these: the widest, if all hold integers.
inline ElementType common_type(const std::vector<Tensor>& operands) {
  const auto is_integer = [](const Tensor& t) { return holds_integers(t.type()); };
  if (!std::ranges::all_of(operands, is_integer)) return ElementType::f32;
  const bool has_i64 = std::ranges::count(operands, ElementType::i64, &Tensor::type) > 0;
  return has_i64 ? ElementType::i64 : ElementType::i32;
}

/// The type of a tensor whose elements are taken from these.
inline ElementType joined_type(const std::vector<Tensor>& parts) {
  const bool are_bools = std::ranges::count(parts, ElementType::boolean, &Tensor::type) == std::ssize(parts);
  return are_bools ? ElementType::boolean : common_type(parts);
}

}  // namespace graft::detail
