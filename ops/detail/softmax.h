#pragma once

#include "ops/detail/op_call.h"

namespace graft::detail {

enum class SoftmaxUse : uint8_t {
  plain,
  /// A row of all -inf gives zeros. No NaN flows back from a weight of 0, or from a row without a gradient.
  masked,
};

Tensor softmax(const OpCall& call, const Tensor& t, int axis, SoftmaxUse use);

}  // namespace graft::detail
