// Trains a classifier twice: plainly, and with a penalty on the gradient of its logit by its input. The
// penalty makes it less steep, so that small changes to a point move its answer less.
#include <cstdio>

#include <graft/graft.h>

using namespace graft;

namespace {

struct Quality {
  double accuracy = 0;
  double steepness = 0;  // The mean length of the logit's gradient.
};

// Learns whether a point of the square lies in a disc. Each step draws new points.
Quality train(double penalty_weight) {
  const Graph g({.seed = 1});
  const Linear fc1(g.scope() / "fc1", 32), fc2(g.scope() / "fc2", 32), head(g.scope() / "head", 1);
  const ReduceOptions per_point{.axes = {1}, .keep_axes = true};

  const Tensor x = with_gradient(sample_uniform(g, {.batch = {128}, .output = {2}}, {.low = -1, .high = 1}));
  const Tensor is_inside = l2_norm(x, per_point) < 0.8;
  const Tensor logit = head(silu(fc2(silu(fc1(x)))));
  // A logit depends on its own point alone, so the gradient of their sum has each point's in its row.
  const Tensor steepness = l2_norm(grad(sum(logit), x), per_point);
  const Tensor loss = binary_cross_entropy(logit, is_inside) + penalty_weight * mean(square(steepness));

  constexpr int64_t steps = 600;
  Routine step = g.compile(grad_update(loss), Adam(loss, {.lr = schedule::cosine(2e-2, steps)}).update());
  for (int64_t i = 0; i < steps; ++i) step.run();

  const Tensor accuracy = mean(equal(logit > 0, is_inside));
  const Tensor mean_steepness = mean(steepness);
  Routine test = g.compile(accuracy, mean_steepness);
  constexpr int batches = 20;
  Quality quality;
  for (int i = 0; i < batches; ++i) {
    test.run();
    quality.accuracy += test.item(accuracy) / batches;
    quality.steepness += test.item(mean_steepness) / batches;
  }
  std::printf("penalty %g: accuracy %.3f, steepness %.1f\n", penalty_weight, quality.accuracy,
              quality.steepness);
  return quality;
}

}  // namespace

int main() {
  const Quality plain = train(0);
  const Quality penalised = train(0.002);
  return penalised.accuracy > 0.95 && penalised.steepness < plain.steepness / 3 ? 0 : 1;
}
