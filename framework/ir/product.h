#pragma once

#include <optional>

#include "framework/ir/code.h"

namespace graft::ir {

/// `target += a * b * factor`: what matmuls and convolutions are made of. It points into the assignment.
struct Product {
  const Access& a;
  const Access& b;
  double factor = 1;
};

/// Finds that form however it is spelled: `c -= a / 4 * b` has the factor -0.25. The target must hold
/// full floats, and the factors any floats. None of the three may be gathered from or scattered to.
std::optional<Product> as_product(const Assignment& assignment, const Nodes& nodes);

}  // namespace graft::ir
