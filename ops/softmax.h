#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// exp(t) / sum(exp(t)) along the axis, without overflow. An element of -inf gets 0.
Tensor softmax(const Tensor& t, int axis = -1, Where where = Where::current());

/// t - logsumexp(t) along the axis.
Tensor log_softmax(const Tensor& t, int axis = -1, Where where = Where::current());

}  // namespace graft
