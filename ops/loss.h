#pragma once

#include "framework/tensor/tensor.h"

namespace graft {

/// What becomes of the losses of single elements.
enum class Reduction : uint8_t { mean, sum, none };

struct CrossEntropyOptions {
  Tensor class_weights;  ///< [classes], if given. No gradient flows to them.
  int32_t ignored_label =
      -100;              ///< Such a label adds nothing to the loss, the gradient or the mean's divisor.
  double smoothing = 0;  ///< The share of the target that is spread evenly over the classes.
  Reduction reduction = Reduction::mean;
};

/// For logits [..., classes] and integer labels [...]. The mean divides by the labels' total weight, and is 0
/// if that is 0. A run that meets any other label outside the classes throws.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options = {},
                     Where where = Where::current());

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

struct HuberOptions {
  double delta = 1;  ///< The error at which the loss turns from quadratic to linear.
  Reduction reduction = Reduction::mean;
};

// These match predictions and targets one to one, and never broadcast: their sizes must agree but for axes of
// size 1, so [n, 1] goes with [n].

/// For targets from 0 to 1, and predictions before the sigmoid.
Tensor binary_cross_entropy(const Tensor& logits, const Tensor& target, const LossOptions& options = {},
                            Where where = Where::current());
Tensor mse(const Tensor& prediction, const Tensor& target, const LossOptions& options = {},
           Where where = Where::current());
Tensor l1(const Tensor& prediction, const Tensor& target, const LossOptions& options = {},
          Where where = Where::current());
Tensor huber(const Tensor& prediction, const Tensor& target, const HuberOptions& options = {},
             Where where = Where::current());

}  // namespace graft
