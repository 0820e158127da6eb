#pragma once

#include "ops/detail/op_call.h"

namespace graft::detail {

/// Adds the bias, if there is one, along the axis that the einsum spec gives it.
inline Tensor add_bias(const std::string& spec, const Tensor& t, const Tensor& bias, Where where) {
  if (!bias) return t;
  const auto forward = [](const Slots& s) { s.v = s.v1 + s.v2; };
  const auto backprop = [](const Slots& s) {
    s.g1 += s.g;
    s.g2 += s.g;
  };
  return OpCall("add_bias", {t, bias}, where).make({.logic = spec, .forward = forward, .backprop = backprop});
}

}  // namespace graft::detail
