// Explicit indices, and what statements fetch: symbols, batch slices and random numbers.
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(Indexing);

TEST_P(Indexing, AffineIndicesStrideAndDilateAndPaddingSkipsIterations) {
  const Tensor x = g.constant({1, 2, 3, 4, 5});
  const Tensor sums = state("sums", {0, 0, 0});
  const Tensor products = state("products", {0, 0, 0});
  const Tensor shifted = state("shifted", {9, 9, 9});
  run([&] {
    const Index o = iterate(3);
    const Index k = iterate(3);
    sums.value()(o) += x.value()(2 * o + k - 1) + 100;
    products.value()(o).reset() *= x.value()(o + k * 2);
    shifted.value()(o) = x.value()(o - 1);
  });
  EXPECT_EQ(sums.read(), (Floats{203, 309, 209}));
  EXPECT_EQ(products.read(), (Floats{15, 8, 15}));
  EXPECT_EQ(shifted.read(), (Floats{9, 1, 2}));
}

TEST_P(Indexing, LookupsGatherAndScatterAdd) {
  const Tensor ids = g.labels("ids", {.output = {3}});
  const Tensor table = state("table", {{1, 2}, {3, 4}});
  const Tensor rows = g.state("rows", {.output = {3, 2}});
  const Index i = iterate(3);
  Routine routine = g.compile(g.code("look up", [&] {
    rows.value()(i) = table.value()(lookup(ids.value()(i)));
    table.value()(lookup(ids.value()(i))) += rows.value()(i);
  }));
  routine.run({{ids, Integers{1, 0, 1}}});
  EXPECT_EQ(rows.read(), (Floats{3, 4, 1, 2, 3, 4}));
  EXPECT_EQ(table.read(), (Floats{2, 4, 9, 12}));
  EXPECT_REFUSED(routine.run({{ids, Integers{0, 2, 0}}}), "ids");
  EXPECT_REFUSED(routine.run({{ids, Integers{0, -1, 0}}}), "-1");
  EXPECT_REFUSED(run([&] { table.value()(lookup(ids.value()(i))) = 0; }, {{ids, Integers{0, 1, 0}}}),
                 "may collide");
}

TEST_P(Indexing, SymbolsAndScalarsChangeWithoutANewPlan) {
  const Tensor which = g.symbol("which");
  const Tensor rate = g.scalar("rate");
  const Tensor data = param("data", {{1, 2}, {3, 4}, {5, 6}});
  const Tensor loss = sum(batch_slice(data, which) * rate + which);
  Routine routine = g.compile(grad_update(loss));
  routine.run({{which, 2}, {rate, 10}});
  EXPECT_EQ(routine.item(loss), 114);
  which.fill(1);
  routine.run({{rate, 2}});
  EXPECT_EQ(routine.item(loss), 16);
  EXPECT_EQ(data.read_grad(), (Floats{0, 0, 2, 2, 0, 0}));
  EXPECT_EQ(routine.planned_sizes().size(), 1);
  EXPECT_REFUSED(routine.run({{which, 3}}), "which");
  EXPECT_REFUSED(routine.run({{which, 0.5}}), "holds 32-bit integers, not 0.5");
}

TEST_P(Indexing, AResetOfASliceLeavesTheRest) {
  const Tensor row = g.symbol("row", 1);
  const Tensor table = state("table", {{1, 2}, {3, 4}, {5, 6}});
  run([&] { table.value()(lookup(row)).reset() += table.value()(iterate(3)); });
  EXPECT_EQ(table.read(), (Floats{1, 2, 9, 12, 5, 6}));
}

TEST_P(Indexing, PositionsAndSizesAreNumbersAndViewsReshape) {
  const Size n = Graph::size("n");
  const Tensor out = g.state("out", {.output = {4}});
  const Indices at = iterate(Sizes{2, 2});
  run([&] { out.value().viewed({2, 2}).at(at) = position(10 * at[0] + at[1]) + n; }, {{n, 100}});
  EXPECT_EQ(out.read(), (Floats{100, 101, 110, 111}));
}

TEST_P(Indexing, MistakesAreRefusedByName) {
  const Tensor x = state("x", {1, 2});
  const Tensor ids = g.labels("ids", {.output = {2}});
  EXPECT_REFUSED(run([&] { x.value()(2) = 1; }), "position 2 is outside axis 0 of 'x'");
  EXPECT_REFUSED(run([&] { x.value()(0) += position(iterate(-1)); }), "a negative extent");
  EXPECT_REFUSED(x.value()(0, 0), "gets 2 indices for the axes 2");
  EXPECT_REFUSED(x.value().viewed({3}), "of shape 2 cannot be seen as 3");
  EXPECT_REFUSED(lookup(x.value()(0)), "holds no integers");
  EXPECT_REFUSED(lookup(ids), "still has the axes 2: index them");
}

Floats draws(const GraphOptions& options, int64_t first_sample, int64_t samples) {
  const Graph graph(options);
  graph.first_sample().fill(static_cast<double>(first_sample));
  return evaluate(sample_uniform(graph, {.batch = {samples}, .output = {3}}));
}

TEST_P(Indexing, RandomNumbersGoByTheSeedAndThePlaceInTheGlobalBatch) {
  const Floats all = draws({.seed = 1, .backend = GetParam()}, 0, 4);
  EXPECT_EQ(all, draws({.seed = 1, .backend = Backend::interpreter}, 0, 4));
  EXPECT_NE(all, draws({.seed = 2, .backend = GetParam()}, 0, 4));
  EXPECT_EQ(Floats(all.begin() + 6, all.end()), draws({.seed = 1, .backend = GetParam()}, 2, 2));
}

TEST_P(Indexing, EachUseStepIterationAndCallDrawsAnew) {
  const Tensor out = g.state("out", {.output = {6}});
  const Tensor next = g.symbol("next");
  const auto draw = [&] {
    const Tensor one = g.local("one");
    one.value() = random_uniform(one.value(), "draw");
    out.value()(lookup(next)) = one;
    next.value() += 1;
  };
  const Function function = g.function("function", {}).define([&](const Parameters&) { draw(); });
  Routine routine = g.compile(g.code("draws", [&] {
    draw();
    draw();
    g.loop(2, [&](const Tensor&) { draw(); });
    function();
    function();
  }));
  std::set<float> seen;
  for (int step = 0; step < 2; ++step) {
    routine.run({{next, 0}});
    seen.insert(out.floats().begin(), out.floats().end());
  }
  EXPECT_EQ(seen.size(), 12);
  EXPECT_GT(*seen.begin(), 0);
  EXPECT_LT(*seen.rbegin(), 1);
}

}  // namespace
}  // namespace graft::test
