#pragma once

#include "framework/tensor/expr.h"

namespace graft::detail {

/// What dropout multiplies an element of t by, at a rate below 1. The random number is that of `like`.
inline Expr dropout_mask(const Place& like, const Tensor& t, double rate) {
  const Expr survives = random_uniform(like, "dropout of " + t.name()) > rate;
  return select(survives, 1 / (1 - rate), 0);
}

}  // namespace graft::detail
