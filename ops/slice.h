#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// These take either element type, and leave every axis in its row. A position outside its axis is an error.

/// Positions from `start` up to, but without, `stop`. A negative number counts from the end.
struct Range {
  Size start = 0;
  std::optional<Size> stop;  ///< The end, if left out.
  int64_t step = 1;
};

Tensor slice(const Tensor& t, int axis, const Range& range, Where where = Where::current());
/// `length` positions from the one that an integer scalar, such as a `Graph::symbol`, holds at run time.
Tensor slice_at(const Tensor& t, int axis, const Tensor& start, const Size& length,
                Where where = Where::current());
/// One position, without the axis. A negative number counts from the end.
Tensor pick(const Tensor& t, int axis, const Size& position, Where where = Where::current());
/// The axis in reverse.
Tensor flip(const Tensor& t, int axis, Where where = Where::current());

/// Parts of these lengths, which must add up to the axis.
std::vector<Tensor> split(const Tensor& t, const Sizes& lengths, int axis = -1,
                          Where where = Where::current());
/// `count` equal parts.
std::vector<Tensor> chunk(const Tensor& t, int64_t count, int axis = -1, Where where = Where::current());

}  // namespace graft
