#include "models/train/task_loss.h"

#include "framework/tensor/op.h"
#include "models/data/token_windows.h"
#include "ops/arithmetic.h"
#include "ops/loss.h"
#include "ops/reduce.h"

namespace graft {
namespace {

// Its value is the error in the outputs' own units, over their typical variance. Its gradient is that of the
// standardised outputs, so that one in small units is learnt as well as one in large units.
Tensor regression_loss(const Tensor& outputs, const Tensor& y,
                       const std::vector<float>& relative_deviations) {
  Tensor standardised = mse(outputs, y);
  if (relative_deviations.empty()) return standardised;
  const Tensor scale = y.graph().constant({.output = {relative_deviations.size()}}, relative_deviations);
  return standardised - stop_gradient(standardised) + stop_gradient(mse(outputs * scale, y * scale));
}

}  // namespace

LossFunction task_loss(const Model& model, const Preprocessing& preprocessing) {
  const Task task = preprocessing.task;
  const double deviation = preprocessing.target_scaling.deviation;
  std::vector<float> relative_deviations;
  for (const Scaling& scaling : preprocessing.output_scalings)
    relative_deviations.push_back(static_cast<float>(scaling.deviation / deviation));
  return [&model, task, deviation, relative_deviations](const Inputs& in, Mode mode) {
    const Tensor outputs = model(in["x"], mode);
    const Tensor& y = in["y"];
    Objective objective =
        (task == Task::regress ? regression_loss(outputs, y, relative_deviations) : cross_entropy(outputs, y))
            .named("loss");
    objective.unit = deviation * deviation;
    if (task == Task::next_token) objective.count = sum(not_equal(y, padding_target));
    if (task != Task::regress && mode == Mode::eval)
      objective.totals["accuracy"] = sum(equal(argmax(outputs), y));
    return objective;
  };
}

}  // namespace graft
