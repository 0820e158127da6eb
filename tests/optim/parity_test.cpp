// tests/fixtures/optimizers.py has PyTorch's side of these cases.
#include "graft.h"
#include "tests/support/fixture.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

constexpr int steps = 10;
constexpr Tolerance tolerance{.relative = 1e-4, .absolute = 2e-6};

struct Problem {
  Tensor loss;
  std::vector<Tensor> targets;
};

// Each step pulls each weight towards another target.
Problem make_problem(const Graph& g, const std::map<std::string, Row>& shapes) {
  Problem problem{.loss = g.number(0)};
  for (const auto& [name, axes] : shapes) {
    const Shape shape{.output = axes};
    const Tensor weight =
        g.param(name, OpenShape::exactly(shape), init::values(formula(name, shape.elements().number())));
    problem.targets.push_back(g.state(name + ".target", shape));
    problem.loss = problem.loss + sum(square(weight - problem.targets.back()));
  }
  return problem;
}

void train(const Graph& g, const Problem& problem, const OptimizerSpec& spec) {
  Routine routine = g.compile(grad_update(problem.loss), Optimizer(problem.loss, spec).update());
  for (int step = 0; step < steps; ++step) {
    for (const Tensor& target : problem.targets)
      target.write(formula(text(target.name(), step), std::ssize(target.floats())));
    routine.run();
  }
}

std::map<std::string, OptimizerSpec> cases() {
  return {
      {"sgd", Sgd::Options{.lr = 0.05}},
      {"sgd_momentum", Sgd::Options{.lr = 0.05, .momentum = 0.9, .weight_decay = 0.1}},
      {"sgd_nesterov", Sgd::Options{.lr = 0.05, .momentum = 0.8, .nesterov = true, .weight_decay = 0.1}},
      {"sgd_clipped", Sgd::Options{.lr = 0.2, .weight_decay = 0.1, .clip = 9}},
      {"adam", Adam::Options{.lr = 0.05}},
      {"adam_decay", Adam::Options{.lr = 0.05, .beta1 = 0, .beta2 = 0.9, .eps = 0.01, .weight_decay = 0.3}},
      {"adamw", AdamW::Options{.lr = 0.05}},
      {"adamw_groups_cosine_clipped",
       AdamW::Options{.lr = schedule::cosine(0.1, steps),
                      .weight_decay = 0.2,
                      .clip = 9,
                      .groups = {no_decay_on_vectors(), {.members = named_like("[bt]*"), .lr_scale = 0.25}}}},
      {"rmsprop", RmsProp::Options{}},
      {"rmsprop_centered",
       RmsProp::Options{.alpha = 0.9, .momentum = 0.5, .centered = true, .weight_decay = 0.1}},
      {"muon", Muon::Options{.lr = 0.05}},
      {"muon_matched", Muon::Options{.lr = 0.05,
                                     .nesterov = false,
                                     .iterations = 3,
                                     .match_adamw = true,
                                     .adamw_for = named_like("wide")}},
  };
}

using OptimizerParity = FusedAndUnfused;
INSTANTIATE_FUSED_AND_UNFUSED(OptimizerParity);

TEST_P(OptimizerParity, TenStepsEndWherePyTorchsDo) {
  const Fixture expected("optimizers.bin");
  for (const auto& [name, spec] : cases()) {
    const Graph graph(g.options());
    train(graph, make_problem(graph, {{"wide", {3, 5}}, {"tall", {7, 3}}, {"bias", {7}}}), spec);
    for (const Tensor& weight : graph.parameters()) {
      const std::string key = text(name, '/', weight.name());
      EXPECT_TRUE(expected[key].matches(weight.floats(), tolerance)) << key;
    }
  }
}

TEST_P(OptimizerParity, MuonTakesMoreAxesAsColumns) {
  train(g, make_problem(g, {{"wide", {3, 1, 5}}}), cases().at("muon"));
  EXPECT_TRUE(Fixture("optimizers.bin")["muon/wide"].matches(g.find("wide").floats(), tolerance));
}

TEST_P(OptimizerParity, MuonAgreesWithTheInterpreterOnLargerMatrices) {
  const Graph reference({.backend = Backend::interpreter});
  for (const Graph& graph : {g, reference}) {
    train(graph, make_problem(graph, {{"wide", {17, 45}}, {"tall", {50, 18}}}), cases().at("muon"));
  }
  for (const Tensor& weight : g.parameters()) {
    EXPECT_THAT(weight.read(), all_near(reference.find(weight.name()).read(), 1e-5)) << weight.name();
  }
}

}  // namespace
}  // namespace graft::test
