#pragma once

#include <initializer_list>
#include <vector>

#include "framework/tensor/tensor.h"

namespace graft {

// Derivatives as ordinary tensors, which can be part of a loss and be differentiated again. `x` is any tensor
// with a gradient that y is computed from: a parameter, an input with `GradSpec::require`, or an intermediate
// result. None of these functions touches `x.grad()`, and none can be called in assignment code.

/// The same value as a tensor that has a gradient, so that data and random numbers can be an `x`.
Tensor with_gradient(const Tensor& t, Where where = Where::current());

/// The gradient of y, which has one element. It has the shape of x.
Tensor grad(const Tensor& y, const Tensor& x, Where where = Where::current());
/// One for each x, from a single backward pass.
std::vector<Tensor> grad(const Tensor& y, const std::vector<Tensor>& xs, Where where = Where::current());
/// So that `{x}` is a list too.
std::vector<Tensor> grad(const Tensor& y, std::initializer_list<Tensor> xs, Where where = Where::current());

/// The vector-Jacobian product: the gradient of x if that of y is `v`, which has the sizes of y.
Tensor vjp(const Tensor& y, const Tensor& x, const Tensor& v, Where where = Where::current());
std::vector<Tensor> vjp(const Tensor& y, const std::vector<Tensor>& xs, const Tensor& v,
                        Where where = Where::current());

/// The Jacobian-vector product: how y changes as x moves along `v`, which has the sizes of x.
Tensor jvp(const Tensor& y, const Tensor& x, const Tensor& v, Where where = Where::current());
Tensor jvp(const Tensor& y, const std::vector<Tensor>& xs, const std::vector<Tensor>& vs,
           Where where = Where::current());

/// The Hessian of y, which has one element, times `v`, which has the sizes of x. The Hessian is not formed.
Tensor hvp(const Tensor& y, const Tensor& x, const Tensor& v, Where where = Where::current());
std::vector<Tensor> hvp(const Tensor& y, const std::vector<Tensor>& xs, const std::vector<Tensor>& vs,
                        Where where = Where::current());

/// The gradient of each sample's own loss, from a single backward pass. `losses` has one axis, that of the
/// samples, and the result has that axis before those of x. It is an error if samples affect each other.
Tensor grad_per_sample(const Tensor& losses, const Tensor& x, Where where = Where::current());
std::vector<Tensor> grad_per_sample(const Tensor& losses, const std::vector<Tensor>& xs,
                                    Where where = Where::current());

}  // namespace graft
