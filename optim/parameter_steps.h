#pragma once

#include <vector>

#include "framework/tensor/graph.h"

namespace graft {

/// How many steps each parameter behind a loss has taken: the shared count, less those that it missed while
/// it was frozen. These are one vector, "missed_steps" in the scope, which a step of all parameters only
/// reads.
class ParameterSteps {
 public:
  ParameterSteps(const Scope& scope, const Tensor& loss, Tensor shared_count);

  /// Frozen ones too, in the order of the vector.
  const std::vector<Tensor>& parameters() const { return parameters_; }
  const Tensor& missed() const { return missed_; }
  int64_t position(const Tensor& parameter) const;
  Expr of(const Tensor& parameter) const {
    return shared_count_.value() - missed_.value()(position(parameter));
  }

  /// Writes the statement, if any, for a step of the shared count that only these parameters take.
  void pass_over_all_but(const std::vector<Tensor>& stepping) const;

  /// The parameter's training state of this name. State that is declared only now starts at zero, and so do
  /// the parameter's steps.
  Tensor state(const Tensor& parameter, const std::string& name) const;

 private:
  std::vector<Tensor> parameters_;
  Tensor shared_count_;
  Tensor missed_;
};

}  // namespace graft
