// A graph frees what nothing can reach any more, and nothing else. These graphs look at every compile.
#include <thread>

#include "framework/tensor/detail/state.h"
#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class Freeing : public WithGraph {
 protected:
  void free_now() const { g.compile(Code()); }

  size_t records() const {
    free_now();
    const detail::GraphState& state = *detail::Internals::state(g);
    return state.tensors.count() + state.solver.count() + state.scopes.count() + state.codes.size() +
           state.routines.size();
  }

  void expect_no_growth(const std::function<void()>& round) const {
    round();
    const size_t after_one = records();
    for (int i = 0; i < 3; ++i) round();
    EXPECT_EQ(records(), after_one);
  }

  Tensor w = param("w", {{1, 2}, {3, 4}});
};

TEST_F(Freeing, TakesOperatorsConstantsAndViewsOfAParameter) {
  expect_no_growth([&] {
    const Tensor rows = embedding(w, g.constant({.output = {2}}, Integers{1, 0}));
    const Tensor loss = sum(softmax(rows * g.constant({1, 2})) + dropout(w, 0.5, Mode::train));
    const Tensor unused = exp(loss);
    g.compile(grad_update(loss)).run();
  });
}

TEST_F(Freeing, TakesScansLoopsFunctionsAndLazyCode) {
  expect_no_growth([&] {
    const auto step = [&](const ScanStep& s) { return ScanResult{{tanh(s.carries[0] * s.slices[0])}}; };
    const Tensor loss = sum(scan({g.constant({1, 1})}, {w}, step).carries[0]);
    const Function halve = g.function("halve", {w}).define([](const Parameters& p) { p[0] *= 0.5; });
    const Code rest = g.code("rest", [&] {
      g.loop(2, [&](const Tensor& counter) { g.when(counter, [&] { halve(w); }); });
      g.lazy([doubled = w * 2, target = w] { target.value() += doubled; });
    });
    g.compile(grad_update(loss), rest).run();
  });
}

TEST_F(Freeing, TakesAnExpressionThatWasRefused) {
  expect_no_growth([&] { EXPECT_REFUSED(exp(w) + g.constant({1, 2, 3}), "do not match"); });
}

TEST_F(Freeing, LeavesWhatCodeOrARoutineNeeds) {
  const Code update = grad_update(sum(square(w + g.constant({1, 1}))));
  std::optional<Routine> first = g.compile(g.code("add", [&] { w.value() += exp(g.constant({0, 0})); }));
  Routine clone = first->clone();
  first.reset();
  free_now();
  clone.run();
  g.compile(update).run();
  EXPECT_EQ(w.read_grad(), (Floats{6, 8, 10, 12}));
}

TEST_F(Freeing, LeavesWhatAPlaceAnExpressionOrAnIndexHolds) {
  const Place row = (w * 2).value()(1);
  const Expr shared = (w * 3).value()(0);
  const Index position = lookup(argmax(g.constant({0, 5}), 0));
  const Tensor out = state("out", {0, 0});
  const Function use = g.function("use", {}).define([&](const Parameters&) { out.value() = shared; });
  free_now();
  run([&] { out.value() = row + shared + w.value()(position); });
  EXPECT_EQ(out.read(), (Floats{12, 18}));
}

TEST_F(Freeing, LeavesAUseThatStillDecidesAShape) {
  const Tensor open = g.param("open");
  open + g.constant({1, 2, 3});
  free_now();
  EXPECT_EQ(open.dims(), std::vector<int64_t>{3});
}

TEST_F(Freeing, KeepsTheOrderOfCreationAndTheRootsThatAreHeld) {
  exp(w).named("dropped");
  const Tensor early = relu(w).named("early");
  g.with_unchanged_roots([&] { evaluate(sum(early)); });
  const Tensor late = tanh(w).named("late");
  free_now();
  EXPECT_EQ(join(g.forward_roots(), " ", [](const Tensor& root) { return root.name(); }), "early late");
}

TEST_F(Freeing, WalksALongChainWithoutRecursion) {
  const size_t before = records();
  Tensor end = w;
  constexpr size_t length = 100'000;
  for (size_t i = 0; i < length; ++i) end = stop_gradient(end);
  EXPECT_GT(records(), length);
  end = {};
  EXPECT_EQ(records(), before);
}

TEST_F(Freeing, SeesHandlesThatOtherThreadsCopy) {
  Tensor held = w + 1;
  {
    const std::jthread copier([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const Tensor copy = std::exchange(held, {});
        held = copy;
      }
    });
    for (int i = 0; i < 50; ++i) evaluate(w * i);
  }
  EXPECT_EQ(evaluate(held), (Floats{2, 3, 4, 5}));
}

}  // namespace
}  // namespace graft::test
