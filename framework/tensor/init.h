#pragma once

#include <functional>
#include <span>

#include "framework/base/exact_number.h"
#include "framework/shape/shape.h"

namespace graft {

/// Writes a stored tensor's first values, once its shape is known. The key names a random stream of its own,
/// made of the graph's seed and the tensor's name.
using Initializer = std::function<void(std::span<float> values, const Shape& shape, uint64_t key)>;

namespace init {

Initializer constant(ExactNumber value);
Initializer values(std::vector<float> values);
Initializer uniform(double low, double high);
Initializer normal(double deviation, double mean = 0);

/// Uniform within +-gain / sqrt(fan-in). The fan-in is the input row or, without one, all axes but the first.
/// A tensor with neither, such as a bias, starts at zero. This is what parameters get by default.
Initializer fan_in(double gain = 1);

}  // namespace init
}  // namespace graft
