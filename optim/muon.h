#pragma once

#include "optim/optimizer.h"

namespace graft {

/// Momentum that is made orthogonal before it is applied: the formulas and defaults of `torch.optim.Muon`, in
/// f32. A weight with more than two axes counts as a matrix of its first axis by all others. Vectors get
/// AdamW, at the same rate and decay unless a group says otherwise. `OptimizerSpec` explains the shared
/// options.
struct MuonOptions {
  Schedule lr = 1e-3;
  double momentum = 0.95;
  bool nesterov = true;
  int iterations = 5;  ///< Of Newton and Schulz's method.
  /// Scales each update to the usual size of AdamW's, so that one rate suits both. PyTorch's
  /// "match_rms_adamw".
  bool match_adamw = false;
  /// Matrices that get AdamW too. Embeddings and the output layer train better so.
  ParameterFilter adamw_for;
  double weight_decay = 0.1;
  double clip = 0;
  std::vector<ParameterGroup> groups;
  ParameterFilter only;

  operator OptimizerSpec() const;
};

using Muon = OptimizerWith<MuonOptions>;

}  // namespace graft
