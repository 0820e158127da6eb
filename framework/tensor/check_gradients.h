#pragma once

#include "framework/tensor/routine.h"

namespace graft {

struct GradientCheckOptions {
  double step = 1e-6;
  /// A gradient passes if it is within tolerance * (1 + |finite difference|).
  double tolerance = 1e-6;
  /// How many elements of each tensor to try, spread evenly.
  int64_t max_elements = 64;
};

struct GradientCheck {
  bool passed = true;
  double worst_error = 0;
  std::string message;  ///< The worst element, with both values.

  explicit operator bool() const { return passed; }
};

/// Compares backprop with central differences, both on the reference interpreter in f64. It checks a randomly
/// weighted sum of the output against each trainable parameter, and each input that requires a gradient.
/// It changes nothing in the graph, and throws if there is nothing to check.
GradientCheck check_gradients(const Tensor& output, Bindings bindings = {},
                              const GradientCheckOptions& options = {});

}  // namespace graft
