#pragma once

#include "graft.h"
#include "tests/support/backends.h"

namespace graft::test {

inline Floats random_floats(int64_t count, uint64_t key) {
  Floats values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = random_uniform(key, i);
  return values;
}

/// A perceptron with dropout in a graph of its own, with routines to train it and to use it.
struct Learner {
  explicit Learner(const GraphOptions& options, int64_t width = 16)
      : g(options),
        model(make_model(g.scope(),
                         {.kind = "mlp", .input = {inputs}, .outputs = 2, .hidden = {width, width}})) {}

  /// Gives the loss of each step.
  Floats train(int steps, int64_t batch = 32) {
    const Floats features = random_floats(batch * inputs, 1);
    Integers labels;
    for (int64_t row = 0; row < batch; ++row) labels.push_back(features[row * inputs] > 0.5 ? 1 : 0);
    Floats losses;
    for (int i = 0; i < steps; ++i) {
      step.run({{x, features}, {y, labels}});
      losses.push_back(static_cast<float>(step.item(loss)));
    }
    return losses;
  }

  Floats predict(Routine& routine, int64_t batch) const {
    routine.run({{x, random_floats(batch * inputs, 2)}});
    return routine.read(logits);
  }
  Floats predict() { return predict(infer, 3); }

  static constexpr int64_t inputs = 2;
  Graph g;
  std::unique_ptr<Model> model;
  Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {inputs}});
  Tensor y = g.labels("y", {.batch = {Graph::size("n")}});
  Tensor loss = cross_entropy(dropout((*model)(x, Mode::train), 0.1, Mode::train), y);
  Routine step = g.compile(grad_update(loss), AdamW(loss).update());
  Tensor logits = (*model)(x, Mode::eval);
  Routine infer = g.compile(logits);
};

}  // namespace graft::test
