#pragma once

#include "optim/optimizer.h"

namespace graft {

enum class WeightDecay : uint8_t {
  penalty,    ///< Added to the gradient.
  decoupled,  ///< Applied to the weight.
};

/// The formulas and defaults of `torch.optim.Adam` and `AdamW`. `OptimizerSpec` explains the shared options.
template <WeightDecay Decay>
struct AdamOptions {
  Schedule lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = Decay == WeightDecay::decoupled ? 0.01 : 0;
  double clip = 0;
  std::vector<ParameterGroup> groups;
  ParameterFilter only;

  operator OptimizerSpec() const;
};

using Adam = OptimizerWith<AdamOptions<WeightDecay::penalty>>;
using AdamW = OptimizerWith<AdamOptions<WeightDecay::decoupled>>;

}  // namespace graft
