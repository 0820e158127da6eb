#include "optim/muon.h"

#include <algorithm>

#include "optim/adam.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

// Moves the singular values of the matrix close to 1, in place: x = a x + (b A + c A A) x, where A = x x^T.
void orthogonalize(const Tensor& matrix, int iterations) {
  // The Newton-Schulz coefficients of PyTorch's Muon, and its floor under the norm.
  constexpr double least_norm = 1e-7;
  constexpr double a = 3.4445;
  constexpr double b = -4.7750;
  constexpr double c = 2.0315;
  const Graph graph = matrix.graph();
  const auto local = [&](const std::string& name, const Shape& shape) {
    return graph.local(text(matrix.name(), '.', name), shape).value();
  };

  const Place x = matrix.value();
  const Place squares = local("squares", {});
  squares += x * x;
  x /= max(sqrt(squares), least_norm);

  // A tall matrix is taken as its transpose, which keeps A small.
  const std::vector<int64_t> dims = matrix.dims();
  const auto [narrow, wide] = std::minmax(dims[0], dims[1]);
  const auto at = [&](const Place& place, const Index& row, const Index& column) {
    return dims[0] > dims[1] ? place(column, row) : place(row, column);
  };
  graph.loop(iterations, [&](const Tensor&) {
    const Place gram = local("gram", {.output = {narrow, narrow}});
    const Place polynomial = local("polynomial", gram.shape());
    const Place change = local("change", x.shape());
    const Index i = iterate(narrow);
    const Index j = iterate(narrow);
    const Index k = iterate(narrow);
    const Index column = iterate(wide);
    gram(i, j) += at(x, i, column) * at(x, j, column);
    polynomial(i, j) += gram(i, k) * gram(k, j);
    polynomial = b * gram + c * polynomial;
    at(change, i, column) += polynomial(i, j) * at(x, j, column);
    x = a * x + change;
  });
}

void update_matrix(const WeightUpdate& u, const MuonOptions& o) {
  const Tensor weight = u.weight.tensor();
  const Size rows = weight.size(0);
  const Size columns = weight.shape().after(1).elements();
  const Tensor matrix = weight.graph().local(weight.name() + ".direction", {.output = {rows, columns}});
  const Place direction = matrix.value().reshaped(weight.shape());

  const Place velocity = u.state("momentum");
  const Expr blend = o.momentum * velocity + (1 - o.momentum) * u.grad;
  velocity = blend;
  // The blend now reads the new velocity, and so looks ahead.
  direction = o.nesterov ? blend : Expr(velocity);
  orthogonalize(matrix, o.iterations);

  const auto height = static_cast<double>(rows.number());
  const auto width = static_cast<double>(columns.number());
  // About the root mean square of AdamW's updates, before the learning rate.
  constexpr double adamw_rms = 0.2;
  const double scale = o.match_adamw ? adamw_rms * std::sqrt(std::max(height, width))
                                     : std::sqrt(std::max(1.0, height / width));
  u.weight = u.decayed_weight() - u.lr * scale * direction;
}

}  // namespace

MuonOptions::operator OptimizerSpec() const {
  OptionChecks("muon").fraction("momentum", momentum).at_least("iterations", iterations, 1);

  const OptimizerSpec adamw = AdamW::Options{};
  const auto rule = [o = *this, fallback = adamw.rule](const WeightUpdate& u) {
    const Tensor weight = u.weight.tensor();
    if (is_vector(weight) || (o.adamw_for && o.adamw_for(weight))) {
      fallback(u);
    } else {
      update_matrix(u, o);
    }
  };
  OptimizerSpec spec = OptimizerSpec::from("muon", rule, *this,
                                           {{"momentum", momentum},
                                            {"nesterov", nesterov},
                                            {"iterations", iterations},
                                            {"match_adamw", match_adamw}});
  if (adamw_for) spec.filters["adamw_for"] = adamw_for;
  return spec;
}

}  // namespace graft
