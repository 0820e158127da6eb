#pragma once

#include <map>
#include <string>
#include <vector>

#include "optim/parameter_steps.h"

namespace graft::detail {

/// Numbers that rules ask for between the updates, and that are computed before all of them. One that depends
/// on a parameter's own count of steps becomes a vector, with an element for each parameter.
class StepScalars {
 public:
  StepScalars(Scope scope, const ParameterSteps& steps);

  /// The first call with a name defines it, for every parameter.
  Expr get(const std::string& name, const Expr& value, const Tensor& parameter);

  Code code() const { return sequence(code_); }

 private:
  Tensor define(const std::string& name, const Expr& value);

  Scope scope_;
  const ParameterSteps& steps_;
  std::map<std::string, Tensor> defined_;
  std::vector<Tensor> vectors_;
  std::vector<Code> code_;
};

}  // namespace graft::detail
