#pragma once

#include "optim/optimizer.h"

namespace graft {

/// The formulas and defaults of `torch.optim.SGD`. `OptimizerSpec` explains the shared options.
struct SgdOptions {
  Schedule lr = 1e-3;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  double clip = 0;
  std::vector<ParameterGroup> groups;
  ParameterFilter only;

  operator OptimizerSpec() const;
};

using Sgd = OptimizerWith<SgdOptions>;

}  // namespace graft
