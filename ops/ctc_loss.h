#pragma once

#include "ops/loss.h"

namespace graft {

struct CtcOptions {
  Tensor input_lengths;   ///< [n]: how many of a sample's frames are no padding. If left out, all.
  Tensor target_lengths;  ///< [n]: the same for its targets.
  int32_t blank = 0;      ///< The class that stands for no label.
  /// A sample whose frames cannot spell its targets has a loss of 0, and not +inf.
  bool zero_infinity = false;
  /// The mean first divides each sample's loss by its number of targets, or by 1 if it has none.
  Reduction reduction = Reduction::mean;
};

/// Connectionist temporal classification, for log-probabilities [n, frames, classes] and integer targets
/// [n, labels]: minus the log of the probability that the frames spell the targets, once repeats are merged
/// and blanks dropped. Padding may hold anything. A run throws if a target is the blank, or no class.
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const CtcOptions& options = {},
                Where where = Where::current());

}  // namespace graft
