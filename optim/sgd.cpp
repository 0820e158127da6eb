#include "optim/sgd.h"

#include "optim/option_checks.h"

namespace graft {

SgdOptions::operator OptimizerSpec() const {
  const OptionChecks checks("sgd");
  checks.fraction("momentum", momentum);
  if (nesterov && momentum == 0) checks.fail("nesterov needs a momentum above 0");

  const auto rule = [o = *this](const WeightUpdate& u) {
    Expr direction = u.penalized_grad();
    if (o.momentum > 0) {
      const Place velocity = u.state("momentum");
      velocity = o.momentum * velocity + direction;
      direction = o.nesterov ? direction + o.momentum * velocity : Expr(velocity);
    }
    u.weight -= u.lr * direction;
  };
  return OptimizerSpec::from("sgd", rule, *this, {{"momentum", momentum}, {"nesterov", nesterov}});
}

}  // namespace graft
