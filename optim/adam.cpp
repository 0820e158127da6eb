#include "optim/adam.h"

#include "optim/detail/divide_by_root.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

// 1 - beta^step. Computed as written, it would lose three digits in f32 for a beta of 0.999.
Expr bias_correction(double beta, const Expr& step) {
  return beta == 0 ? Expr(1) : -expm1(std::log(beta) * step);
}

}  // namespace

template <WeightDecay Decay>
AdamOptions<Decay>::operator OptimizerSpec() const {
  static constexpr bool is_decoupled = Decay == WeightDecay::decoupled;
  const std::string name = is_decoupled ? "adamw" : "adam";
  OptionChecks(name).fraction("beta1", beta1).fraction("beta2", beta2).at_least("eps", eps, 0);

  const auto rule = [o = *this](const WeightUpdate& u) {
    const Expr step_size = u.once("step_size", u.lr / bias_correction(o.beta1, u.step));
    const Expr unbias = u.once("unbias", 1 / sqrt(bias_correction(o.beta2, u.step)));
    const Expr grad = is_decoupled ? u.grad : u.penalized_grad();
    const Place m = u.state("m");
    const Place v = u.state("v");
    m = o.beta1 * m + (1 - o.beta1) * grad;
    v = o.beta2 * v + (1 - o.beta2) * grad * grad;
    const Expr change = detail::divide_by_root(step_size * m, sqrt(v) * unbias, o.eps);
    u.weight = (is_decoupled ? u.decayed_weight() : Expr(u.weight)) - change;
  };
  return OptimizerSpec::from(name, rule, *this, {{"beta1", beta1}, {"beta2", beta2}, {"eps", eps}});
}

template struct AdamOptions<WeightDecay::penalty>;
template struct AdamOptions<WeightDecay::decoupled>;

}  // namespace graft
