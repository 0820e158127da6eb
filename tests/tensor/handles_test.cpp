// Handles that were moved from, and sizes that do not exist.
#include "ops/ops.h"
#include "tests/support/backends.h"
#include "tests/support/moved_from.h"

namespace graft::test {
namespace {

using MovedFrom = WithGraph;
using SizesOfAPlan = WithGraph;

TEST_F(MovedFrom, GraphsScopesTensorsAndSizesStayValid) {
  Graph graph = g;
  Scope scope = g.scope() / "net";
  Size n = Graph::size("n");
  Tensor w = moved_from(scope).param("w", {.output = {2}}, init::constant(3));
  EXPECT_TRUE(moved_from(graph).find("net.w").is(w));
  EXPECT_EQ(moved_from(w).read(), (Floats{3, 3}));
  EXPECT_EQ(to_string(moved_from(n)), "n");
}

TEST_F(MovedFrom, CodeAndItsPartsStayValid) {
  const Tensor s = state("s", {1, 2});
  Place place = s.value();
  Expr expr = 10;
  Index index = 1;
  Function add = g.function("add", {}).define(
      [&](const Parameters&) { moved_from(place)(moved_from(index)) += moved_from(expr); });
  Code code = g.code("call", [&] { moved_from(add)(); });
  g.compile(moved_from(code)).run();
  EXPECT_EQ(s.read(), (Floats{1, 12}));
}

TEST_F(MovedFrom, ARoutineIsRefusedUntilItIsAssignedTo) {
  const Tensor result = g.constant({1, 2}) + 1;
  Routine routine = g.compile(result);
  moved_from(routine);
  EXPECT_REFUSED(routine.run(), "moved from");
  EXPECT_REFUSED(routine.clone(), "moved from");
  EXPECT_REFUSED(routine.read(result), "moved from");
  EXPECT_REFUSED(routine.plan(), "moved from");
  EXPECT_REFUSED(routine.profile({}), "moved from");
  EXPECT_REFUSED(routine.find_nan(), "moved from");
  routine = g.compile(result);
  routine.run();
  EXPECT_EQ(routine.read(result), (Floats{2, 3}));
}

TEST_F(SizesOfAPlan, MustExistBeforeAndAfterARun) {
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}});
  Routine routine = g.compile(exp(x));
  for (int runs = 0; runs < 2; ++runs) {
    EXPECT_REFUSED(routine.plan({{"n", 4}, {"batch", 8}}), "no size 'batch'; it has n");
    EXPECT_REFUSED(routine.code("gather", {{"n", 4}, {"batch", 8}}), "no size 'batch'");
    EXPECT_REFUSED(routine.dot({{"n", 4}, {"batch", 8}}), "no size 'batch'");
    routine.run({{x, Floats{1}}});
  }
  EXPECT_REFUSED(Graph().compile(Code()).plan({{"n", 4}}), "no size 'n'; it has none");
}

TEST_F(SizesOfAPlan, MayBeInTheCodeAlone) {
  const Tensor s = state("s", 0);
  const Routine routine = g.compile(g.code("rounds", [&] {
    g.loop(Graph::size("rounds"), [&](const Tensor&) { s.value() += Graph::size("k"); });
  }));
  EXPECT_EQ(routine.plan({{"rounds", 3}, {"k", 2}}).kernels.size(), 1);
}

}  // namespace
}  // namespace graft::test
