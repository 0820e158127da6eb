#pragma once

#include "ops/reduce.h"

namespace graft {

// These take tensors of any type, in which all that is not 0 is true, NaN too. They give bool.

Tensor logical_not(const Tensor& t, Where where = Where::current());
Tensor logical_and(const Tensor& a, const Tensor& b, Where where = Where::current());
Tensor logical_or(const Tensor& a, const Tensor& b, Where where = Where::current());
Tensor logical_xor(const Tensor& a, const Tensor& b, Where where = Where::current());

/// Of no elements, `any` is false and `all` is true.
Tensor any(const Tensor& t, const ReduceOptions& options = {}, Where where = Where::current());
Tensor all(const Tensor& t, const ReduceOptions& options = {}, Where where = Where::current());

}  // namespace graft
