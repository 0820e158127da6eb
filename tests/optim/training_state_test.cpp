#include "graft.h"
#include "tests/support/files.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using ::testing::ElementsAre;

/// The gradients of a and b are 1.
struct Pair {
  Tensor weight(const std::string& name) const {
    return g.param(name, {.input = Row{}, .output = Row{}}, init::constant(0));
  }
  void take_steps(const Code& update, int count) const {
    Routine step = g.compile(grad_update(loss), update);
    for (int i = 0; i < count; ++i) step.run();
  }
  void save_to(const std::string& path) const { save(training_tensors(g), path); }
  void load_from(const std::string& path) const { load(training_tensors(g), *open_model_file(path).tensors); }

  Graph g{{.threads = 1, .checked = true}};
  Tensor a = weight("a");
  Tensor b = weight("b");
  Tensor loss = a + b;
};

TEST(ParameterSteps, AdamStartsAnUnfrozenParameterAtItsFirstStep) {
  const std::vector<OptimizerSpec> specs{Adam::Options{.lr = 0.1},
                                         Muon::Options{.lr = 0.1, .weight_decay = 0}};
  for (const OptimizerSpec& spec : specs) {
    const Pair p;
    p.b.freeze();
    const Optimizer adam(p.loss, spec);
    p.take_steps(adam.update(), 100);
    p.b.freeze(false);
    p.take_steps(adam.update(), 1);
    EXPECT_NEAR(p.b.item(), -0.1, 1e-6);
    EXPECT_NEAR(p.a.item(), -10.1, 1e-4);

    p.b.freeze();
    p.take_steps(adam.update(), 50);
    p.b.freeze(false);
    p.take_steps(adam.update(), 1);
    EXPECT_NEAR(p.b.item(), -0.2, 1e-6);
  }
}

TEST(ParameterSteps, ReachAUsersRuleAndSurviveACheckpoint) {
  const ScratchFolder folder;
  const auto rule = [](const WeightUpdate& u) {
    u.weight = u.step + u.once("hundreds", 10 * u.once("tens", 10 * u.step));
  };
  const Pair p;
  const Optimizer optimizer(p.loss, {.rule = rule});
  p.a.freeze();
  p.take_steps(optimizer.update(), 3);
  p.save_to(folder / "state.ckpt");

  const Pair later;
  const Optimizer again(later.loss, {.rule = rule});
  later.load_from(folder / "state.ckpt");
  later.take_steps(again.update(), 2);
  EXPECT_EQ(later.a.item(), 202);
  EXPECT_EQ(later.b.item(), 505);
}

TEST(ParameterSteps, TheAverageTakesInAnUnfrozenParameter) {
  const Pair p;
  p.b.freeze();
  const Sgd sgd(p.loss, {.lr = 1});
  WeightAverage average(sgd, 0.5);
  p.take_steps(sequence({sgd.update(), average.update()}), 2);
  p.b.freeze(false);
  average.while_applied([&] { EXPECT_THAT((std::vector{p.a.item(), p.b.item()}), ElementsAre(-1.5, 0)); });
  p.take_steps(sequence({sgd.update(), average.update()}), 2);
  average.while_applied(
      [&] { EXPECT_THAT((std::vector{p.a.item(), p.b.item()}), ElementsAre(-3.125, -1.5)); });
  EXPECT_EQ(p.b.item(), -2);
}

TEST(Freezing, AfterAnUpdateWasWrittenIsAnError) {
  const Pair p;
  p.b.freeze();
  const Code update = Sgd(p.loss).update();
  p.b.freeze(false);
  EXPECT_REFUSED(p.take_steps(update, 1), "'b' was unfrozen after the optimizer's update()");
}

TEST(TrainingState, HoldsTheScalarsThatAStepReads) {
  const ScratchFolder folder;
  for (const bool saves : {true, false}) {
    const Pair p;
    const Tensor rate = p.g.scalar("rate", 1);
    const Tensor epoch = p.g.symbol("epoch", 1);
    const Tensor scale = p.g.scalar("scale", 1);
    const Sgd sgd(scale * p.loss, {.lr = [&](const Expr&) { return Expr(rate) / Expr(epoch); }});
    if (saves) {
      for (const Tensor& each : {rate, epoch, scale}) each.fill(4);
      p.save_to(folder / "state.ckpt");
    } else {
      p.load_from(folder / "state.ckpt");
    }
    for (const Tensor& each : {rate, epoch, scale}) EXPECT_EQ(each.item(), 4) << each.name();
    EXPECT_EQ(model_tensors(p.g).size(), 2);
  }
}

TEST(TrainingState, OfTwoOptimizersInTheOtherOrderIsRefused) {
  const ScratchFolder folder;
  using Make = std::function<void(const Pair&)>;
  const std::vector<std::pair<Make, Make>> rivals{
      {[](const Pair& p) { Sgd(p.loss, {.only = named_like("a")}); },
       [](const Pair& p) { Sgd(p.loss, {.only = named_like("b")}); }},
      {[](const Pair& p) { Sgd(p.loss, {.momentum = 0.9}); },
       [](const Pair& p) { Sgd(p.loss, {.momentum = 0.5}); }},
      {[](const Pair& p) { Sgd{p.loss}; }, [](const Pair& p) { Sgd{p.a * p.b}; }},
      {[](const Pair& p) { WeightAverage(Sgd(p.loss), 0.9); },
       [](const Pair& p) { WeightAverage(Sgd(p.loss), 0.5); }}};
  for (const auto& [first, second] : rivals) {
    const Pair saved;
    const Pair same;
    const Pair swapped;
    for (const Pair* p : {&saved, &same}) first(*p);
    for (const Pair* p : {&saved, &same, &swapped}) second(*p);
    first(swapped);
    saved.a.fill(7);
    saved.save_to(folder / "state.ckpt");
    same.load_from(folder / "state.ckpt");
    EXPECT_EQ(same.a.item(), 7);
    EXPECT_REFUSED(swapped.load_from(folder / "state.ckpt"), "make them in the order");
    EXPECT_EQ(swapped.a.item(), 0);
  }
}

TEST(TrainingState, LoadsIntoAnOptimizerWithAnotherRate) {
  const ScratchFolder folder;
  const Pair saved;
  saved.take_steps(Adam(saved.loss, {.lr = 1}).update(), 3);
  saved.save_to(folder / "state.safetensors");
  const Pair p;
  const Adam adam(p.loss, {.lr = 0.5});
  p.load_from(folder / "state.safetensors");
  p.take_steps(adam.update(), 1);
  EXPECT_NEAR(p.a.item(), -3.5, 1e-5);
}

TEST(Groups, ThatGetNoParameterAreRefused) {
  const Pair p;
  EXPECT_REFUSED(Sgd(p.loss, {.groups = {{.members = named_like("c*")}}}), "groups[0] matches no parameter");
  EXPECT_REFUSED(Sgd(p.loss, {.groups = {no_decay_on_vectors(), {.members = named_like("a")}}}),
                 "groups[1] gets no parameter, as earlier groups");
  EXPECT_REFUSED(Muon(p.loss, {.adamw_for = named_like("c*")}), "adamw_for matches no parameter");

  p.b.freeze();
  EXPECT_NO_THROW(Sgd(p.loss, {.groups = {{.members = named_like("b")}}}));
  const Tensor matrix = p.g.param("matrix", {.input = {2}, .output = {2}});
  EXPECT_NO_THROW(Sgd(sum(matrix), {.groups = {no_decay_on_vectors()}}));
}

TEST(ZeroGradients, ChangeNothingHoweverSmallEpsIs) {
  std::vector<OptimizerSpec> specs{Muon::Options{.weight_decay = 0}, Sgd::Options{.clip = 1e-45}};
  for (const double eps : {0.0, 1e-40, 1e-50}) {
    specs.push_back(Adam::Options{.eps = eps, .clip = 1});
    specs.push_back(RmsProp::Options{.eps = eps, .momentum = 0.5, .centered = true});
  }
  for (const OptimizerSpec& spec : specs) {
    const Graph g;
    const Tensor w = g.param("w", {.input = {2}, .output = {2}}, init::constant(1));
    const Tensor loss = sum(0 * w);
    g.compile(grad_update(loss), Optimizer(loss, spec).update()).run();
    EXPECT_THAT(w.read(), ElementsAre(1, 1, 1, 1)) << spec.name;
  }
  const Pair p;
  p.take_steps(Adam(p.loss, {.lr = 0.1, .eps = 0}).update(), 1);
  EXPECT_NEAR(p.a.item(), -0.1, 1e-6);
}

}  // namespace
}  // namespace graft::test
