#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "framework/runtime/plan.h"
#include "tests/compile/oracle.h"

namespace graft::test {

/// A parameter of multiples of 1/16. Their sums are exact in any order, so that a stage and the interpreter
/// round the very same numbers.
inline Tensor sixteenths(const Graph& g, const std::vector<int64_t>& dims) {
  const auto draw = [](std::span<float> values, const Shape& /*shape*/, uint64_t key) {
    Dice dice(key);
    for (float& value : values) value = static_cast<float>(dice.between(-16, 16)) / 16;
  };
  return g.param(text('p', g.parameters().size()), OpenShape::exactly(plain_shape(dims)), draw);
}

inline Tensor frozen_sixteenths(const Graph& g, const std::vector<int64_t>& dims) {
  Tensor weight = sixteenths(g, dims);
  weight.freeze();
  return weight;
}

/// The length of the difference, as a part of the length of what is wanted.
inline double relative_error(const std::vector<float>& got, const std::vector<float>& wanted) {
  double difference = 0;
  double length = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    difference += std::pow(got.at(i) - wanted[i], 2);
    length += std::pow(wanted[i], 2);
  }
  return std::sqrt(difference / length);
}

inline int64_t count_stages(const Plan& plan, const std::string& kind) {
  int64_t count = 0;
  for (const KernelInfo& kernel : plan.kernels)
    count += std::ranges::count(kernel.stages, kind, &StageInfo::kind);
  return count;
}

}  // namespace graft::test
