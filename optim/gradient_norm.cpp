#include "optim/gradient_norm.h"

namespace graft {
namespace {

// Squares overflow from 2e19 on. At this scale, billions of the largest finite numbers add up without that.
constexpr double safe_scale = 0x1p-82;
// Keeps a norm of 0 from dividing. PyTorch's clipping adds the same.
constexpr double clip_epsilon = 1e-6;

}  // namespace

Expr measure_gradients(const std::vector<Tensor>& parameters, const Tensor& norm) {
  const Graph graph = norm.graph();
  const Place squares = graph.local(norm.name() + ".squares").value();
  const auto measure = [&](double scale) {
    squares = 0;
    for (const Tensor& parameter : parameters) {
      const Expr grad = scale == 1 ? Expr(parameter.grad()) : parameter.grad() * scale;
      squares += grad * grad;
    }
    norm.value() = sqrt(squares) / scale;
  };
  measure(1);
  graph.when(is_finite(squares) == 0, [&] { measure(safe_scale); });
  return is_finite(squares);
}

Expr clip_factor(const Expr& norm, double limit) { return min(limit / (norm + clip_epsilon), 1); }

}  // namespace graft
