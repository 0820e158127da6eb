// Roots, and routines side by side over one graph.
#include <algorithm>

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(Routines);
using Roots = WithGraph;

std::string names(const std::vector<Tensor>& tensors) {
  return join(tensors, " ", [](const Tensor& tensor) { return tensor.name(); });
}

TEST_F(Roots, ATensorIsARootUntilSomethingConsumesIt) {
  const Tensor w = param("w", {1, 2});
  const Tensor h = relu(w).named("h");
  const Tensor flat = stop_gradient(h).named("flat");
  EXPECT_EQ(names(g.forward_roots()), "flat");
  EXPECT_EQ(names(g.backprop_roots()), "h");

  const Tensor loss = sum(h).named("loss");
  g.code("statement", [&] { w.value() = flat; });
  EXPECT_EQ(names(g.forward_roots()), "loss");
  consume_forward_code(loss);
  EXPECT_FALSE(is_fwd_root(loss));
  EXPECT_TRUE(is_backprop_root(loss));
  backprop(loss);
  EXPECT_EQ(names(g.backprop_roots()), "");
}

TEST_F(Roots, WithUnchangedRootsRestoresThemEvenAfterAnError) {
  const Tensor h = relu(param("w", {1, 2})).named("h");
  Tensor probe;
  g.with_unchanged_roots([&] { probe = sum(h); });
  EXPECT_REFUSED(g.with_unchanged_roots([&] { exp(h) + g.constant({1, 2, 3}); }), "do not match");
  EXPECT_EQ(evaluate(probe), Floats{3});
  EXPECT_EQ(names(g.forward_roots()), "h");
  EXPECT_EQ(names(g.backprop_roots()), "h");
}

// Moving h's code into its first consumer would let b run before h.
TEST_P(Routines, ASharedTensorIsComputedFirstWhateverTheOrderOfItsConsumers) {
  const Tensor w = param("w", 3);
  for (const std::string order : {"abc", "acb", "bac"}) {
    for (const bool b_first : {true, false}) {
      const Tensor h = w * w;
      std::map<char, Tensor> t;
      for (const char name : order) t[name] = name == 'a' ? h + 1 : name == 'b' ? h * 2 : square(t['a']);
      const Tensor loss = b_first ? t['b'] + t['c'] : t['c'] + t['b'];
      Routine routine = g.compile(grad_update(loss));
      routine.run();
      EXPECT_EQ(routine.item(loss), 118) << order;
      EXPECT_EQ(w.read_grad(), Floats{132}) << order;
    }
  }
}

TEST_P(Routines, TwoLossesShareOneTrunk) {
  const Tensor w = param("w", {1, 2});
  const Tensor x = g.input("x", {.output = {2}}, GradSpec::require);
  const Floats values{3, 4};
  const Tensor trunk = w * x;
  const Tensor plain = sum(trunk);
  const Tensor squared = sum(square(trunk));
  Routine first = g.compile(grad_update(plain));
  Routine second = g.compile(grad_update(squared));
  Routine both = g.compile(grad_update(plain), backprop(squared, 0.5));
  second.run({{x, values}});
  EXPECT_EQ(w.read_grad(), (Floats{18, 64}));
  first.run({{x, values}});
  EXPECT_EQ(w.read_grad(), (Floats{3, 4}));
  EXPECT_EQ(second.item(squared), 73);
  for (int run = 0; run < 2; ++run) {
    both.run({{x, values}});
    EXPECT_EQ(w.read_grad(), (Floats{12, 36}));
    EXPECT_EQ(both.read_grad(x), (Floats{4, 18}));
  }
}

TEST_P(Routines, EvalSeesTheWeightsThatTrainingLeft) {
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}});
  const Tensor w = g.param("w", {.output = {64}}, init::constant(1));
  const auto model = [&](Mode mode) { return sum(dropout(w * x, 0.5, mode)); };
  const Tensor output = model(Mode::eval);
  Routine eval = g.compile(output);
  Routine train = g.compile(grad_update(model(Mode::train)), g.code("sgd", [&] { w.value() -= w.grad(); }));
  eval.run({{x, Floats{1, 2, 3}}});
  EXPECT_EQ(eval.item(output), 6 * 64);
  train.run({{x, Floats{0.5}}});
  const auto untouched = std::ranges::count(w.floats(), 1);
  EXPECT_THAT(untouched, testing::AllOf(testing::Gt(0), testing::Lt(64)));
  eval.run({{x, Floats{1, 2, 3}}});
  EXPECT_EQ(eval.item(output), 6 * untouched);
}

TEST_P(Routines, ForwardBackpropAndUpdateRunAlone) {
  const Tensor w = g.param("w", {.output = {64}}, init::constant(1));
  const Tensor runs = g.state("runs");
  const Tensor kept = dropout(w, 0.5, Mode::train);
  const Tensor counted = unary_op("counted", kept, [&](Slots s) {
    s.v = s.v1;
    runs.staged() += 1;
  });
  const Tensor loss = sum(counted);
  Routine forward = g.compile(kept, loss);
  Routine backward = g.compile(backprop(loss));
  Routine update = g.compile(g.code("sgd", [&] { w.value() = 0.5 * w.grad(); }), commit_state(loss));
  for (int step = 1; step <= 2; ++step) {
    w.fill(1);
    g.compile(zero_grads(loss)).run();
    forward.run();
    backward.run();
    backward.run();
    EXPECT_EQ(runs.item(), step);
    update.run();
    EXPECT_EQ(w.read(), forward.read(kept));
    EXPECT_EQ(runs.item(), step);
  }
}

TEST_P(Routines, BackpropMayRunInALoopOrUnderACondition) {
  const Tensor w = param("w", {1, 2});
  const Tensor x = g.input("x", {.output = {2}}, GradSpec::require);
  const Tensor loss = sum(square(w * x));
  const Tensor flag = g.symbol("flag");
  Routine routine = g.compile(zero_grads(loss), g.code("weighted", [&] {
    g.when(flag, [&] { g.loop(3, [&](const Tensor& i) { backprop(loss, i).include(); }); });
  }));
  for (const float on : {1.F, 0.F}) {
    routine.run({{x, Floats{1, 1}}, {flag, on}});
    EXPECT_EQ(w.read_grad(), (Floats{6 * on, 12 * on}));
    EXPECT_EQ(routine.read_grad(x), (Floats{6 * on, 24 * on}));
  }
}

TEST_P(Routines, BackpropRefusesAValueThatWasOverwritten) {
  const Tensor w = param("w", {1, 2});
  const Tensor loss = sum(w * w);
  const Code change = g.code("change", [&] { w.value() += 1; });
  const Function changer = g.function("changer", {w}).define([](const Parameters& p) { p[0] += 1; });
  const Code in_a_loop = g.code(
      "loop", [&] { g.loop(2, [&](const Tensor&) { sequence({backprop(loss), change}).include(); }); });
  const char* overwritten = "had in the forward code, but it is overwritten at routines_test.cpp";
  EXPECT_REFUSED(g.compile(loss, change, backprop(loss)), overwritten);
  EXPECT_REFUSED(g.compile(loss, g.code("call", [&] { changer(w); }), backprop(loss)), overwritten);
  EXPECT_REFUSED(g.compile(loss, in_a_loop), overwritten);
  g.compile(change, grad_update(loss), change).run();
  EXPECT_EQ(w.read_grad(), (Floats{4, 6}));
}

TEST_P(Routines, IntermediatesAreReadOnRequest) {
  const Tensor w = param("w", {1, -2});
  const Tensor h = (w * 3).named("h");
  const Tensor loss = sum(square(h));
  Routine keeping = g.compile({.keep = {h}}, grad_update(loss));
  EXPECT_REFUSED(keeping.read(h), "the routine has not finished a run");
  keeping.run();
  EXPECT_EQ(keeping.read(h), (Floats{3, -6}));
  EXPECT_EQ(keeping.read_grad(h), (Floats{6, -12}));

  Routine plain = g.compile(loss);
  plain.run();
  EXPECT_REFUSED(plain.read(h), "list the tensor in CompileOptions::keep");
  EXPECT_REFUSED(plain.read(exp(h)), "this routine does not compute 'exp(h)'");
  EXPECT_REFUSED(h.read(), "read it from a routine that computes it");
  EXPECT_REFUSED(keeping.item(h), "'h' has 2 elements, not one");
  EXPECT_REFUSED(run([&] { w.value() = h.grad(); }), "routines share only the gradients of parameters");
}

TEST_P(Routines, KeepThePlansThatTheyUsedLast) {
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}});
  const Tensor total = sum(x);
  Routine routine = g.compile({.max_plans = 2}, total);
  for (const size_t n : {1, 200, 1, 3, 200, 3}) {
    routine.run({{x, Floats(n, 1)}});
    EXPECT_EQ(routine.item(total), n);
  }
  EXPECT_EQ(routine.planned_sizes(), (std::vector<SizeValues>{{{"n", 3}}, {{"n", 200}}}));
  EXPECT_THAT(routine.clone().planned_sizes(), testing::IsEmpty());
}

TEST(Announcing, MakesThePlansOfLaterRunsWithTheNextAndLeavesErrorsToThem) {
  const Graph g({.threads = 3});
  const Size n = Graph::size("n");
  const Tensor x = g.input("x", {.batch = {n}});
  const Tensor total = sum(x * x) + pick(x, 0, 2);
  Routine routine = g.compile({.max_plans = 5}, total);
  for (const int64_t size : {4, 7, 2, 7, 300, 9, 11}) routine.announce({{n, size}});
  EXPECT_THAT(routine.planned_sizes(), testing::IsEmpty());

  for (const size_t size : {7, 300, 4, 9}) {
    routine.run({{x, std::vector<float>(size, 2)}});
    EXPECT_EQ(routine.item(total), 4 * size + 2);
    EXPECT_EQ(routine.planned_sizes().size(), 4);
  }
  EXPECT_THROW(routine.run({{x, std::vector<float>(2)}}), Error);
}

TEST_P(Routines, BindingsThatDoNotFitAreRefusedByName) {
  const Size n = Graph::size("n");
  const Tensor x = g.input("x", {.batch = {n, Graph::size("t")}, .output = {2}});
  Routine routine = g.compile(x);
  const Floats values(12);
  EXPECT_REFUSED(routine.run({{x, values}}), "has sizes that its 12 values do not tell");
  EXPECT_REFUSED(routine.run({{x, values}, {n, 4}}), "is [4,1,2] in this run, but is bound to 12 values");
  EXPECT_REFUSED(routine.run({{x, values}, {n + 1, 4}}),
                 "the size n+1 is bound, but only a plain symbol can be");
  EXPECT_REFUSED(routine.run({{x, Integers(12)}}), "takes floats, not integers");
  EXPECT_REFUSED(routine.run({{x, 1}}), "is bound to a number");
  EXPECT_REFUSED(routine.run({{state("s", 1), values}}), "is bound, but is no input");
  EXPECT_REFUSED(routine.run({{n, 1}, {Graph::size("t"), 1}}), "is not bound");
  routine.run({{x, values, std::vector<int64_t>{3, 2, 2}}});
  EXPECT_THAT(routine.dims(x), testing::ElementsAre(3, 2, 2));
}

}  // namespace
}  // namespace graft::test
