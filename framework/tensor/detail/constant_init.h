#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "framework/base/exact_number.h"
#include "framework/shape/shape.h"

namespace graft::detail {

/// What `init::constant` gives. It has a name, so that integers can take its value before f32 rounds it.
struct ConstantInit {
  ExactNumber value;

  void operator()(std::span<float> values, const Shape& /*shape*/, uint64_t /*key*/) const {
    std::ranges::fill(values, static_cast<float>(value));
  }
};

}  // namespace graft::detail
