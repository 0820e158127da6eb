#include "optim/rmsprop.h"

#include "optim/detail/divide_by_root.h"
#include "optim/option_checks.h"

namespace graft {

RmsPropOptions::operator OptimizerSpec() const {
  OptionChecks("rmsprop").fraction("alpha", alpha).at_least("eps", eps, 0).fraction("momentum", momentum);

  const auto rule = [o = *this](const WeightUpdate& u) {
    const auto running_mean = [&](const std::string& name, const Expr& value) {
      const Place mean = u.state(name);
      return mean = o.alpha * mean + (1 - o.alpha) * value;
    };
    const Expr grad = u.penalized_grad();
    Expr spread = running_mean("mean_square", grad * grad);
    if (o.centered) {
      const Expr mean = running_mean("mean", grad);
      spread = max(spread - mean * mean, 0);  // Under a steady gradient, rounding can make it negative.
    }
    Expr direction = detail::divide_by_root(grad, sqrt(spread), o.eps);
    if (o.momentum > 0) {
      const Place velocity = u.state("momentum");
      velocity = o.momentum * velocity + direction;
      direction = velocity;
    }
    u.weight -= u.lr * direction;
  };
  return OptimizerSpec::from(
      "rmsprop", rule, *this,
      {{"alpha", alpha}, {"eps", eps}, {"momentum", momentum}, {"centered", centered}});
}

}  // namespace graft
