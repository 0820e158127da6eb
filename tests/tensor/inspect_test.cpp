// Seeing inside a routine.
#include <cmath>

#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

using Inspect = WithGraph;
using FindNan = WithGraph;
using testing::HasSubstr;

TEST_F(Inspect, ATensorPrintsWithItsAxes) {
  const Tensor table =
      g.constant({{1, 2}, {3, 4.5}}, {.batch = {"row"}, .output = {"column"}}).named("table");
  EXPECT_EQ(to_string(table), "table  row=2|column=2\n[[1, 2],\n [3, 4.5]]");
  const Size n = Graph::size("n");
  const Tensor counting = arange(g, {.batch = {n}}).named("counting");
  Routine routine = g.compile(counting);
  routine.run({{n, 100}});
  EXPECT_EQ(routine.to_string(counting), "counting  100|\n[0, 1, 2, ..., 97, 98, 99]");
  EXPECT_REFUSED(format_tensor("short", table.shape(), Floats{1}), "cannot have 1 values");
}

TEST_F(Inspect, CodePrintsAfterEachPassUnderItsOriginNames) {
  const Tensor hidden =
      matmul(g.param("fc.weight", {.output = {8}}), g.input("x", {.batch = {4}, .output = {8}}));
  const Routine routine = g.compile(grad_update(sum(relu(hidden.named("fc")))));
  for (const std::string& pass : Routine::pass_names()) {
    EXPECT_THAT(routine.code(pass), HasSubstr("fc.weight.grad[")) << pass;
    EXPECT_THAT(routine.code(pass), testing::Not(testing::ContainsRegex("unnamed[^(]"))) << pass;
  }
  EXPECT_THAT(routine.code(), HasSubstr("relu(fc)[i, j] = relu(fc[i, j])    for i < 4, j < 8"));
  EXPECT_REFUSED(routine.code("parse"), "there is no pass 'parse': choose from gather, ");
}

TEST_F(Inspect, NamesCrossCalls) {
  const Tensor velocity = state("velocity", {1, 2});
  const Function damp =
      g.function("damp", {velocity}).define([](const Parameters& p) { p[0] -= sum(p.tensor(0)); });
  const Function outer =
      g.function("outer", {velocity}).define([&](const Parameters& p) { damp(p.tensor(0)); });
  const Routine routine = g.compile(g.code("call", [&] { outer(velocity); }));
  EXPECT_THAT(to_string(routine.plan()), HasSubstr("sum(velocity)"));
  EXPECT_THAT(routine.code("lift"), testing::Not(HasSubstr("argument")));
}

TEST_F(Inspect, DotDrawsTheFlowOfDataWithABoxAroundEachKernel) {
  const std::string dot = g.compile(exp(state("a \"b\"", {1, 2})).named("out")).dot();
  EXPECT_THAT(dot, testing::StartsWith("digraph"));
  EXPECT_THAT(dot, HasSubstr("subgraph cluster_"));
  EXPECT_THAT(dot, HasSubstr(R"(n0 [label="a \"b\" [2]")"));
  EXPECT_THAT(dot, HasSubstr(R"(n1 [label="out [2]")"));
  EXPECT_THAT(dot, HasSubstr("n0 -> n1;"));
}

TEST_F(Inspect, AProfileCountsCallsAndChangesNothing) {
  const Tensor x = state("x", 1);
  const Plan profile =
      g.compile(g.code("loop", [&] { g.loop(3, [&](const Tensor&) { x.value() *= 2; }); })).profile({});
  ASSERT_EQ(profile.kernels.size(), 1);
  EXPECT_EQ(profile.kernels[0].calls, 3);
  EXPECT_EQ(x.item(), 1);
}

TEST_F(FindNan, GivesTheLineInsideAFusedGroupInsideACalledFunction) {
  const Tensor x = state("x", {3, 1});
  uint32_t line = 0;
  const Function f = g.function("f", {x}).define([&](const Parameters& p) {
    const Tensor shifted = p.tensor(0) - 2;
    const Tensor root = g.local("root", x.shape());
    root.value() = sqrt(shifted.value()), line = __LINE__;
    p[0] = root * 2;
  });
  const Routine routine = g.compile(g.code("call", [&] { f(x); }));
  ASSERT_EQ(routine.plan().kernels.size(), 1);
  const NanReport report = routine.find_nan().value();
  EXPECT_EQ(report.tensor, "root");
  EXPECT_EQ(report.statement_where.line(), line);
  EXPECT_THAT(report.message, HasSubstr(text("first NaN from the statement at inspect_test.cpp:", line)));
  EXPECT_EQ(x.read(), (Floats{3, 1}));
}

TEST_F(FindNan, NamesTheOperatorTheGradientOrTheInputAtFault) {
  const Tensor x = g.input("x", {.output = {2}});
  const Tensor root = sqrt((param("w", {1, 1}) * x).named("h"));
  const Routine routine = g.compile(grad_update(sum(root)));
  const auto report = [&](float value) { return routine.find_nan({{x, Floats{1, value}}}); };
  EXPECT_FALSE(report(4));
  EXPECT_EQ(report(-1).value().tensor, "sqrt(h)");
  EXPECT_EQ(report(-1).value().tensor_where.line(), root.where().line());
  EXPECT_THAT(report(0).value().message, testing::ContainsRegex("^h.grad .* gets its first infinity"));
  EXPECT_THAT(report(std::nanf("")).value().message,
              testing::ContainsRegex("^x .* holds a NaN before it is read"));
}

TEST_F(FindNan, StartsFromTheStateThatARunWouldAndTakesBoundScalars) {
  const Tensor x = state("x", 2);
  const Tensor step = g.scalar("step", 0);
  const Tensor inverse = g.state("inverse");
  const Routine routine = g.compile(g.code(
      "count down", [&] { g.loop(3, [&](const Tensor&) { inverse.value() = 1 / (x.value() -= step); }); }));
  EXPECT_FALSE(routine.find_nan());
  EXPECT_EQ(routine.find_nan({{step, 1}}).value_or(NanReport{}).tensor, "inverse");
  EXPECT_EQ(step.item(), 0);
}

TEST_F(FindNan, IsQuietAboutInfinitiesThatAreMeant) {
  const auto expect_quiet = [&](const Code& code) {
    const std::optional<NanReport> report = g.compile(code).find_nan();
    EXPECT_FALSE(report) << report->message;
  };
  const Tensor x = random_param("x", {.output = {2, 2, 4, 4}});
  const Tensor masked = where(x > -0.9, x, -infinity);
  expect_quiet(grad_update(sum(square(softmax(masked)))));
  expect_quiet(grad_update(sum(max_pool2d(x, {.window = 3, .padding = 1}))));
  expect_quiet(grad_update(sum(attention(x, x, x, {.causal = true, .mask = x > 0}))));

  const auto body = [](const ScanStep& step) { return ScanResult{{}, {tanh(step.slices[0])}}; };
  expect_quiet(grad_update(sum(scan({}, {softmax(masked)}, body).outputs[0])));

  const Tensor mask = state("mask", {0, 0});
  expect_quiet(g.code("in parts", [&] {
    const Index i = iterate(1);
    mask.value() = -infinity;
    mask.value()(0) = 0;
    mask.value()(i).reset().max_with(position(i));
  }));
}

}  // namespace
}  // namespace graft::test
