#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

// Equal elements keep their order, and NaN counts as larger than any number. The size of the axis must be a
// number, not a symbol.

struct Sorted {
  Tensor values;   ///< Gradients flow through them.
  Tensor indices;  ///< Integers: where on the axis each value came from.
};

struct SortOptions {
  int axis = -1;
  bool descending = false;
};

Sorted sort(const Tensor& t, const SortOptions& options = {}, Where where = Where::current());
Tensor argsort(const Tensor& t, const SortOptions& options = {}, Where where = Where::current());

struct TopkOptions {
  int axis = -1;
  bool largest = true;
};

/// The k largest elements from the largest down, or the k smallest from the smallest up.
Sorted topk(const Tensor& t, int64_t k, const TopkOptions& options = {}, Where where = Where::current());

}  // namespace graft
