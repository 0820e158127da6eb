#include "models/families/model.h"

#include "models/families/zoo.h"
#include "ops/reshape.h"
#include "optim/option_checks.h"

namespace graft {

Tensor Model::operator()(const Tensor& x, Mode mode) const {
  const OptionChecks checks(settings_.kind);
  const Shape given = x.shape();
  Shape wanted;
  if (settings_.is_language_model()) {
    if (holds_floats(x.type()) || given.rank() != 2) {
      checks.fail(text('\'', x.name(), "' must be integer tokens [n, length], and is ",
                       holds_integers(x.type()) ? "" : "floats of ", to_string(given)));
    }
    wanted.batch = given.axes();
  } else {
    const Sizes sample(settings_.input.begin(), settings_.input.end());
    if (given.rank() == 0 || given.after(1).sizes() != sample) {
      checks.fail(text('\'', x.name(), "' must be [n, ", join(settings_.input, ", "), "], and is ",
                       to_string(given)));
    }
    wanted = {.batch = {given.axes()[0]}, .output = given.after(1).axes()};
  }
  return forward(given == wanted ? x : reshape(x, wanted), mode);
}

std::unique_ptr<Model> make_model(const Scope& scope, const ModelSettings& settings) {
  const ModelSettings all = settings.completed();
  if (all.kind == "mlp") return zoo::mlp(scope, all);
  if (all.kind == "cnn") return zoo::cnn(scope, all);
  if (all.kind == "resnet20") return zoo::resnet20(scope, all);
  if (all.kind == "gpt") return zoo::gpt(scope, all);
  return zoo::recurrent(all.kind == "lstm" ? RecurrentCell::lstm : RecurrentCell::gru, scope, all);
}

}  // namespace graft
