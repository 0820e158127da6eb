// Blocks, loops, conditions, lazy code and functions.
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(Control);

TEST_P(Control, SequencesRunInOrderAndBlocksKeepTheirNames) {
  const Tensor x = state("x", 1);
  const Code twice = g.code("twice", [&] { x.value() *= 2; });
  const Code more = g.code("more", [&] { g.block("inner", [&] { x.value() += 1; }); });
  Routine routine = g.compile(sequence({twice, Code(), more}), twice);
  routine.run();
  g.compile().run();
  EXPECT_EQ(x.item(), 6);
  EXPECT_THAT(routine.code(), testing::HasSubstr("more:\n  inner:\n    x += 1\n"));
}

TEST_P(Control, ALoopRecomputesItsOwnTensorsAndNotThoseFromOutside) {
  const Size n = Graph::size("n");
  const Tensor x = state("x", 1);
  const Tensor outside = x * 100;
  const Tensor out = state("out", {0, 0, 0});
  Routine routine = g.compile(g.code("loop", [&] {
    g.loop(n, [&](const Tensor& i) {
      const Tensor fresh = g.local("fresh");
      fresh.value() += 1000;
      out.value()(lookup(i)) = fresh + outside + x * 10 + i;
      x.value() += 1;
    });
  }));
  routine.run({{n, 0}});
  EXPECT_EQ(x.item(), 1);
  routine.run({{n, 3}});
  EXPECT_EQ(out.read(), (Floats{1110, 1121, 1132}));
}

TEST_P(Control, WhenGoesByASymbolOrAComputedScalar) {
  const Tensor flag = g.symbol("flag");
  const Tensor x = state("x", {1, 2});
  Routine routine = g.compile(g.code("conditions", [&] {
    g.when(flag, [&] { x.value() *= 10; });
    g.when(sum(x) > 5, [&] { x.value() += 1; });
  }));
  routine.run();
  EXPECT_EQ(x.read(), (Floats{1, 2}));
  routine.run({{flag, 1}});
  EXPECT_EQ(x.read(), (Floats{11, 21}));
  EXPECT_REFUSED(run([&] { g.when(x, [] {}); }), "the condition must be a scalar, and 'x'");
}

TEST_P(Control, LazyCodeIsBuiltOnceWhenShapesAreKnown) {
  const Tensor w = g.param("w");
  int builds = 0;
  const Code count = g.code("count", [&] {
    g.lazy([&] {
      ++builds;
      w.value() += w.shape().elements();
    });
  });
  const Tensor use = w + g.constant({1, 2, 3});
  EXPECT_EQ(builds, 0);
  g.compile(count).run();
  g.compile(count).run();
  EXPECT_EQ(builds, 1);
  EXPECT_EQ(evaluate(use), (Floats{7, 8, 9}));
}

TEST_P(Control, WhatABodyMakesExistsOnlyThere) {
  const Tensor out = state("out", 0);
  Tensor leaked;
  const auto leak = [&] { out.value() = leaked = out + 1; };
  const char* outside = "was made in the body of a loop, a condition or a function, and is used outside it";
  EXPECT_REFUSED(run([&] {
                   g.loop(2, [&](const Tensor&) { leak(); });
                   out.value() = leaked;
                 }),
                 outside);
  EXPECT_REFUSED(run([&] {
                   g.when(out, leak);
                   out.value() = relu(leaked);
                 }),
                 outside);
  const Function sibling = g.function("sibling", {});
  const Function maker = g.function("maker", {}).define([&](const Parameters&) {
    leak();
    sibling();
  });
  sibling.define([&](const Parameters&) { out.value() = leaked; });
  EXPECT_REFUSED(run([&] { maker(); }), outside);
  EXPECT_REFUSED(run([&] { g.loop(2, [](const Tensor& i) { i.value() = 0; }); }),
                 "counter cannot be assigned to");
  EXPECT_REFUSED(run([&] { g.loop(-1, [](const Tensor&) {}); }), "cannot run -1 times");
}

TEST_P(Control, FunctionsTakeTensorsByReferenceAndCapture) {
  const Tensor a = state("a", {1, 2});
  const Tensor b = state("b", {10, 20});
  const Tensor factor = state("factor", 2);
  const Function scale = g.function("scale", {a}).define([&](const Parameters& p) {
    const Tensor sum = g.local("sum");
    const Function add_up = g.function("add_up", {}).define([&](const Parameters&) { sum.value() += p[0]; });
    add_up();
    p[0] = p[0] * factor + sum;
  });
  run([&] {
    scale(a);
    factor.value() += 1;
    scale(b);
  });
  EXPECT_EQ(a.read(), (Floats{5, 7}));
  EXPECT_EQ(b.read(), (Floats{60, 90}));
}

TEST_P(Control, FunctionsArePassedAsValuesWithWhatTheyCapture) {
  const Tensor x = state("x", 1);
  const Tensor step = state("step", 10);
  const Tensor calls = state("calls", 0);
  const Function add = g.function("add", {x}).define([&](const Parameters& p) {
    p[0] += step;
    calls.value() += 1;
  });
  const Function square = g.function("square", {x}).define([](const Parameters& p) { p[0] *= p[0]; });
  const Function twice = g.function("twice", {add, x}).define([&](const Parameters& p) {
    calls.value() += 100;
    g.loop(2, [&](const Tensor&) { p.function(0)(p.tensor(1)); });
  });
  run([&] {
    twice(add, x);
    twice(square, x);
  });
  EXPECT_EQ(x.item(), 21 * 21 * 21 * 21);
  EXPECT_EQ(calls.item(), 202);
}

TEST_P(Control, EachRecursiveCallHasItsOwnLocalsUpToTheStatedDepth) {
  const Tensor n = g.scalar("n");
  const Tensor result = g.scalar("result");
  const Function fibonacci = g.function("fibonacci", {n, result}, {.max_depth = 10});
  fibonacci.define([&](const Parameters& p) {
    p[1] = p[0];
    g.when(p[0] > 1, [&] {
      const Tensor other = g.local("other");
      fibonacci(p.tensor(0) - 1, p.tensor(1));
      fibonacci(p.tensor(0) - 2, other);
      p[1] += other;
    });
  });
  Routine routine = g.compile(g.code("call", [&] { fibonacci(n, result); }));
  EXPECT_THAT(refusal_of([&] { routine.run({{n, 11}}); }), testing::ContainsRegex("fibonacci.*10"));
  routine.run({{n, 10}});
  EXPECT_EQ(result.item(), 55);
}

TEST_P(Control, ALocalFunctionSeesTheFrameThatMadeItWhenADeeperCallRunsIt) {
  const Tensor digits = g.scalar("digits");
  const Function nothing = g.function("nothing", {}).define([](const Parameters&) {});
  const Function descend = g.function("descend", {digits, nothing});
  descend.define([&](const Parameters& p) {
    const Function report = g.function("report", {}).define([&](const Parameters&) {
      g.lazy([p, digits] { digits.value() = 10 * digits.value() + p[0]; });
      p.function(1)();
    });
    g.when(p[0] < 3, [&] { descend(p.tensor(0) + 1, report); });
    g.when(p[0] == 3, [&] { report(); });
  });
  run([&] { descend(g.number(1), nothing); });
  EXPECT_EQ(digits.item(), 321);
}

TEST_P(Control, FunctionsRecurseMutually) {
  const Tensor n = g.scalar("n");
  const Tensor is_even = g.scalar("is_even");
  const Function even = g.function("even", {n}, {.max_depth = 2000});
  const Function odd = g.function("odd", {n}, {.max_depth = 2000});
  const auto define = [&](const Function& function, const Function& other, int answer) {
    function.define([&](const Parameters& p) {
      is_even.value() = answer;
      g.when(p[0], [&] { other(p.tensor(0) - 1); });
    });
  };
  define(even, odd, 1);
  define(odd, even, 0);
  Routine routine = g.compile(g.code("call", [&] { even(n); }));
  routine.run({{n, 7}});
  EXPECT_EQ(is_even.item(), 0);
  routine.run({{n, 3998}});
  EXPECT_EQ(is_even.item(), 1);
  EXPECT_REFUSED(routine.run({{n, -1}}), "2000");
}

TEST_P(Control, AFunctionNeverSeesWhatItWritesUnderTwoNames) {
  const Tensor x = state("x", {1, 2});
  const Function copy = g.function("copy", {x, x}).define([](const Parameters& p) { p[0] = p[1]; });
  const Function add_x = g.function("add_x", {x}).define([&](const Parameters& p) { p[0] += x; });
  const Function apply =
      g.function("apply", {add_x, x}).define([](const Parameters& p) { p.function(0)(p.tensor(1)); });
  const Function apply_to_x =
      g.function("apply_to_x", {add_x}).define([&](const Parameters& p) { p.function(0)(x); });
  EXPECT_REFUSED(run([&] { copy(x, x); }), "reaches it twice");
  EXPECT_REFUSED(run([&] { add_x(x); }), "reaches it twice");
  EXPECT_REFUSED(run([&] { apply(add_x, x); }), "reaches it twice");
  EXPECT_REFUSED(run([&] { apply_to_x(add_x); }), "reaches it twice");
  EXPECT_REFUSED(run([&] { apply(add_x, g.constant({1, 2})); }), "which is read-only");
}

TEST_P(Control, MistakesWithFunctionsAreRefusedByName) {
  const Tensor x = state("x", {1, 2});
  const Function f = g.function("f", {x});
  EXPECT_REFUSED(run([&] { f(x); }), "is used, but has no body");
  EXPECT_REFUSED(f.define([](const Parameters& p) { p[1] = 0; }), "has no argument 1");
  EXPECT_REFUSED(f.define([](const Parameters& p) { p.function(0); }),
                 "argument 0 is a tensor, not a function");
  f.define([](const Parameters& p) { p[0] = 0; });
  EXPECT_REFUSED(f.define([](const Parameters&) {}), "already has a body");
  EXPECT_REFUSED(run([&] { f(); }), "takes 1 arguments, but got 0");
  EXPECT_REFUSED(run([&] { f(g.symbol("i")); }), "takes f32[2] as argument 0, but 'i'");
  EXPECT_REFUSED(run([&] { f(f); }), "is function(f32[2])");
  EXPECT_REFUSED(unary_op("caller", x, [&](const Slots&) { f(x); }), "make an operator of it with `apply`");
  EXPECT_REFUSED(g.function("deep", {}, {.max_depth = 2001}), "outside 1 to 2000");
}

}  // namespace
}  // namespace graft::test
