// A physics-informed network solves Burgers' equation, for x from -1 to 1 and t from 0 to 1:
//
//   u_t + u u_x = viscosity * u_xx,    u(x, 0) = -sin(pi x),    u(-1, t) = u(1, t) = 0
//
// It sees no data: its loss is how far its own derivatives are from fitting the equation. Adam starts, and
// L-BFGS finishes. `burgers --full` trains until the solution is right to within 1%; without the flag, it
// only makes a start.
#include <cmath>
#include <cstdio>
#include <numbers>
#include <string_view>
#include <vector>

#include <graft/graft.h>

using namespace graft;

namespace {

using std::numbers::pi;
constexpr double viscosity = 0.01 / pi;

struct Effort {
  int points = 0;
  int adam_steps = 0;
  int lbfgs_iterations = 0;
  int tested_times = 0;
  double error_to_reach = 0;  // Or the program fails.
};
constexpr Effort quick_run{
    .points = 256, .adam_steps = 200, .lbfgs_iterations = 100, .tested_times = 10, .error_to_reach = 0.4};
constexpr Effort full_run{.points = 4096,
                          .adam_steps = 2000,
                          .lbfgs_iterations = 3000,
                          .tested_times = 100,
                          .error_to_reach = 0.01};

struct Points {
  std::vector<float> x;
  std::vector<float> t;
};

// Spread evenly in time, and more densely near x = 0, where the wave steepens into a shock.
Points training_points(int count) {
  Points points;
  for (int i = 0; i < count; ++i) {
    const double even = 2 * std::fmod((i + 0.5) * std::numbers::phi, 1) - 1;
    points.x.push_back(static_cast<float>(0.2 * even + 0.8 * even * even * even));
    points.t.push_back(static_cast<float>((i + 0.5) / count));
  }
  return points;
}

Points test_grid(int times) {
  constexpr int places = 256;
  Points points;
  for (int time = 1; time <= times; ++time) {
    for (int place = 0; place < places; ++place) {
      points.x.push_back(static_cast<float>(2.0 * place / (places - 1) - 1));
      points.t.push_back(static_cast<float>(1.0 * time / times));
    }
  }
  return points;
}

// The Cole-Hopf transform gives u as a weighted mean of its first values. This sums over a grid of them.
double exact_solution(double x, double t) {
  constexpr int reach = 120;       // Beyond it, the weights vanish.
  constexpr double spacing = 0.1;  // In widths of the heat kernel.
  double weighted = 0;
  double total = 0;
  for (int i = -reach; i <= reach; ++i) {
    const double distance = i * spacing;
    const double source = x - distance * std::sqrt(4 * viscosity * t);
    const double weight = std::exp(-std::cos(pi * source) / (2 * pi * viscosity) - distance * distance);
    weighted -= weight * std::sin(pi * source);
    total += weight;
  }
  return weighted / total;
}

double relative_error(const std::vector<float>& found, const Points& points) {
  double squared_error = 0;
  double squared_size = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    const double exact = exact_solution(points.x[i], points.t[i]);
    squared_error += (found[i] - exact) * (found[i] - exact);
    squared_size += exact * exact;
  }
  return std::sqrt(squared_error / squared_size);
}

// Whatever its weights, it has the right values at t = 0 and at both ends.
Tensor network(const Scope& scope, const Tensor& x, const Tensor& t) {
  constexpr size_t layers = 4;
  Tensor hidden = concat({x, t});
  for (size_t layer = 0; layer < layers; ++layer) hidden = tanh(Linear(scope / layer, 32)(hidden));
  return t * (1 - x * x) * Linear(scope / "head", 1)(hidden) - sin(pi * x);
}

}  // namespace

int main(int argc, char** argv) {
  const bool is_full = argc == 2 && std::string_view(argv[1]) == "--full";
  if (argc > 1 && !is_full) {
    std::fputs("usage: burgers [--full]\n", stderr);
    return 2;
  }
  const Effort effort = is_full ? full_run : quick_run;

  const Graph g({.seed = 1});
  const Shape column{.batch = {Graph::size("n")}, .output = {1}};
  const Tensor places = g.input("x", column);
  const Tensor times = g.input("t", column);
  const Tensor x = with_gradient(places);
  const Tensor t = with_gradient(times);
  const Tensor u = network(g.scope(), x, t);

  // Each u depends on its own point alone, so the gradient of their sum has each one's derivative.
  const std::vector<Tensor> slopes = grad(sum(u), {x, t});
  const Tensor& u_x = slopes[0];
  const Tensor& u_t = slopes[1];
  const Tensor u_xx = grad(sum(u_x), x);
  const Tensor loss = mean(square(u_t + u * u_x - viscosity * u_xx));

  const Points train = training_points(effort.points);
  const std::vector<Binding> bindings{{places, train.x}, {times, train.t}};
  const Adam adam(loss, {.lr = schedule::cosine(5e-3, effort.adam_steps)});
  Routine step = g.compile(grad_update(loss), adam.update());
  for (int i = 0; i < effort.adam_steps; ++i) step.run(bindings);
  std::printf("Adam: loss %.2e after %d steps\n", step.item(loss), effort.adam_steps);

  Lbfgs lbfgs(loss, {.max_iter = effort.lbfgs_iterations, .tolerance_change = 0, .history_size = 50});
  const LbfgsReport report = lbfgs.step(bindings);
  std::printf("L-BFGS: loss %.2e after %ld iterations\n", report.loss, report.iterations);

  const Points test = test_grid(effort.tested_times);
  const double error = relative_error(evaluate(u, {{places, test.x}, {times, test.t}}), test);
  std::printf("relative L2 error against the Cole-Hopf solution: %.2e\n", error);
  return error < effort.error_to_reach ? 0 : 1;
}
