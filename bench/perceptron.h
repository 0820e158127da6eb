#pragma once

#include "models/layers/linear.h"
#include "ops/ops.h"
#include "optim/adam.h"

namespace graft::bench {

using Layer = Tensor (*)(const Scope& scope, const Tensor& x, int64_t width);

inline Tensor built_in_layer(const Scope& scope, const Tensor& x, int64_t width) {
  return Linear(scope, width)(x);
}

/// The same layer as a user writes it.
inline Tensor einsum_layer(const Scope& scope, const Tensor& x, int64_t width) {
  return einsum("b|i; i->o => b|o", x, scope.param("weight", {.output = {width}})) + scope.param("bias");
}

/// The training step of a 784-256-256-10 perceptron. Its batch is stored in its graph, and its labels are
/// drawn anew in each step, so that the gradients never vanish into denormals.
inline Routine perceptron_step(Layer layer, const OptimizerSpec& optimizer) {
  const Graph g({.seed = 1});
  Tensor t = g.state("x", {.batch = {128}, .output = {784}}, {.init = init::normal(1)});
  for (const char* name : {"fc1", "fc2"}) t = relu(layer(g.scope() / name, t, 256));
  const Tensor labels = cast(sample_uniform(g, {.batch = {128}}, {.high = 9.5}), ElementType::i32);
  const Tensor loss = cross_entropy(layer(g.scope() / "head", t, 10), labels);
  return g.compile(grad_update(loss), Optimizer(loss, optimizer).update());
}

}  // namespace graft::bench
