#pragma once

#include "framework/tensor/op.h"

namespace graft {

/// What the body of a scan sees in one step.
struct ScanStep {
  std::vector<Tensor> carries;
  std::vector<Tensor> slices;  ///< Each sequence without its scanned axis.
  Tensor index;                ///< The position on that axis.
};

/// From the body, the next carries and this step's outputs. From `scan`, the last carries and the outputs of
/// all steps, stacked on the scanned axis.
struct ScanResult {
  std::vector<Tensor> carries;
  std::vector<Tensor> outputs;
};

struct ScanOptions {
  int axis = 0;           ///< Of the sequences and the stacked outputs, in stored order.
  bool reversed = false;  ///< From the last position to the first.
  /// The number of steps. It is needed only without sequences.
  std::optional<Size> length;
};

/// A differentiable loop. The body is called once and may use any tensor from outside, so neither the code
/// nor its compile time grows with the length.
ScanResult scan(const std::vector<Tensor>& initial, const std::vector<Tensor>& sequences,
                const std::function<ScanResult(const ScanStep&)>& body, const ScanOptions& options = {},
                Where where = Where::current());

}  // namespace graft
