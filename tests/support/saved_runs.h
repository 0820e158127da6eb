#pragma once

#include "graft.h"

// The programs whose state Graft 0.2.0 saved after 5 steps, as the fixtures "*-0.2.0.ckpt".

namespace graft::test {

/// A Trainer's run of 12 steps, with a rate in a scalar and a frozen layer.
struct SavedRun {
  SavedRun() { freeze(g, "hidden.bias"); }

  FitResult fit(const std::string& out, int stop_after = 0) {
    const SharedDataset data = spirals({.points = 20});
    const auto stops = [&] { return --stop_after == 0; };
    return trainer.fit(data, {.steps = 12,
                              .batch = 4,
                              .accumulate = 2,
                              .valid = data,
                              .out = out,
                              .existing = ExistingRun::resume,
                              .should_stop = stops});
  }

  Graph g{{.seed = 1, .threads = 1}};
  Linear hidden{g.scope() / "hidden", 4};
  Linear head{g.scope() / "head", 2};
  Trainer trainer{g,
                  [this](const Inputs& in, Mode mode) {
                    return cross_entropy(head(dropout(tanh(hidden(in["x"])), 0.25, mode)), in["y"]);
                  },
                  AdamW::Options{.lr = g.scalar("lr", 0.05)}};
};

/// A loop of one's own, with two optimizers and an average.
struct SavedLoop {
  void take_steps(int count) const {
    Routine step = g.compile(grad_update(loss), adam.update(), sgd.update(), average.update());
    for (int i = 0; i < count; ++i) step.run();
  }

  Graph g{{.threads = 1}};
  Tensor a = g.param("a", {.input = Row{}, .output = {2}}, init::values({1, 2}));
  Tensor b = g.param("b", {.input = Row{}, .output = {2}}, init::values({3, -1}));
  Tensor loss = sum(square(a * b - 1));
  Adam adam{loss, {.lr = schedule::cosine(0.1, 12), .only = named_like("a")}};
  Sgd sgd{loss, {.lr = 0.01, .momentum = 0.9, .only = named_like("b")}};
  WeightAverage average{adam, 0.9};
};

}  // namespace graft::test
