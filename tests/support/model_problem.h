#pragma once

#include "graft.h"
#include "tests/support/fixture.h"

namespace graft::test {

/// A ready model as a classifier, on batches of any size "n" and, for tokens, any "length".
struct ModelProblem {
  ModelProblem(const Graph& g, const ModelSettings& settings) : model(make_model(g.scope(), settings)) {
    Row batch{Graph::size("n")};
    if (settings.is_language_model()) batch.emplace_back(Graph::size("length"));
    x = settings.is_language_model()
            ? g.labels("x", {.batch = batch})
            : g.input("x", {.batch = batch, .output = {settings.input.begin(), settings.input.end()}});
    y = g.labels("y", {.batch = batch});
    loss = cross_entropy((*model)(x, Mode::train), y);
    logits = (*model)(x, Mode::eval);
  }

  Routine training_step(const OptimizerSpec& optimizer) const {
    return model->graph().compile(grad_update(loss), Optimizer(loss, optimizer).update());
  }

  /// On the batch that the fixtures' formula gives for this step.
  void run(Routine& routine, int64_t n, int64_t length, int step = 0) const {
    const SizeValues sizes{{"n", n}, {"length", length}};
    const auto classes = static_cast<uint32_t>(model->settings().outputs);
    const int64_t count = x.shape().elements().evaluate(sizes);
    const std::vector<int64_t> x_dims = x.shape().dims(sizes);
    const std::vector<int64_t> y_dims = y.shape().dims(sizes);
    const std::vector<float> features = formula(text('x', step), count);
    const std::vector<int32_t> tokens = formula_integers(text('x', step), count, classes);
    const std::vector<int32_t> labels =
        formula_integers(text('y', step), y.shape().elements().evaluate(sizes), classes);
    routine.run({x.type() == ElementType::f32 ? Binding(x, features, x_dims) : Binding(x, tokens, x_dims),
                 {y, labels, y_dims}});
  }

  std::unique_ptr<Model> model;
  Tensor x;
  Tensor y;
  Tensor loss;    ///< In train mode.
  Tensor logits;  ///< In eval mode.
};

}  // namespace graft::test
