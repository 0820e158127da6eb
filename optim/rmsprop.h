#pragma once

#include "optim/optimizer.h"

namespace graft {

/// The formulas and defaults of `torch.optim.RMSprop`. `OptimizerSpec` explains the shared options.
struct RmsPropOptions {
  Schedule lr = 1e-2;
  double alpha = 0.99;  ///< How much of the mean square a step keeps.
  double eps = 1e-8;
  double momentum = 0;
  bool centered = false;  ///< Divides by the gradient's deviation, and not by its root mean square.
  double weight_decay = 0;
  double clip = 0;
  std::vector<ParameterGroup> groups;
  ParameterFilter only;

  operator OptimizerSpec() const;
};

using RmsProp = OptimizerWith<RmsPropOptions>;

}  // namespace graft
