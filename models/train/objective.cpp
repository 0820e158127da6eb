#include "models/train/objective.h"

#include "framework/base/error.h"

namespace graft {
namespace {

void require_scalar(const Tensor& tensor, std::string_view role) {
  if (!tensor) throw Error(text(role, " is no tensor"));
  if (tensor.rank() == 0) return;
  throw Error(text(role, " must be a scalar, and '", tensor.name(), "' (", to_string(tensor.where()), ") is ",
                   to_string(tensor.shape()), ": reduce it over the batch"));
}

}  // namespace

Objective build_objective(const LossFunction& loss, const Inputs& inputs, Mode mode) {
  Objective objective = loss(inputs, mode);
  require_scalar(objective.loss, "the loss");
  if (objective.count) require_scalar(objective.count, "the loss's count");
  for (const auto& [name, total] : objective.totals) {
    if (name == "loss") throw Error("a total cannot be named 'loss'");
    require_scalar(total, text("the total '", name, '\''));
  }
  for (const auto& [name, rows] : objective.collected) {
    if (!rows || rows.rank() == 0)
      throw Error(text("the collected '", name, "' must have a row for each sample"));
  }
  return objective;
}

}  // namespace graft
