// The forward roots decide the fuser's candidates, and a plan shows them.

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "framework/tensor/routine.h"
#include "ops/ops.h"

namespace graft::test {
namespace {

class Candidates : public testing::Test {
 protected:
  using Lines = std::vector<std::string>;

  // "reason head: embedded, embedded" for each candidate of each kernel.
  static Lines of(const Routine& routine) {
    Lines lines;
    for (const KernelInfo& kernel : routine.plan().kernels) {
      for (const auto& [head, reason, embeds] : kernel.candidates)
        lines.push_back(text(reason, ' ', head, embeds.empty() ? "" : ": ", join(embeds, ", ")));
    }
    return lines;
  }

  Graph g{{.threads = 1, .backend = Backend::fused, .checked = true}};
  Tensor x = g.param("x", {.input = Row{}, .output = {8, 16}});
  Tensor h = exp(x).named("h");
  Tensor a = sin(h).named("a");
};

TEST_F(Candidates, ARootEmbedsAChainOfSingleConsumers) {
  EXPECT_EQ(of(g.compile(cos(a).named("y"))), Lines{"root y: h, a"});
}

TEST_F(Candidates, OnlyTheRoutinesOwnConsumersMakeATensorShared) {
  const Tensor b = cos(h).named("b");
  EXPECT_EQ(of(g.compile(a, b)), (Lines{"shared h", "root a", "root b"}));
  EXPECT_EQ(of(g.compile(b)), Lines{"root b: h"});
}

TEST_F(Candidates, AnOperatorThatReadsAnOperandTwiceIsOneConsumer) {
  EXPECT_EQ(of(g.compile((h * h).named("y"))), Lines{"root y: h"});
}

TEST_F(Candidates, ATensorThatTheProgramReadsIsNotEmbedded) {
  EXPECT_EQ(of(g.compile({.keep = {h}}, a)), (Lines{"shared h", "root a"}));
}

TEST_F(Candidates, AStatementIsAConsumerInTheGraphAndInTheRoutine) {
  const Tensor total = g.state("total", x.shape());
  EXPECT_TRUE(is_fwd_root(a));
  const Code add = g.code("add", [&] { total.value() += a; });
  EXPECT_FALSE(is_fwd_root(a));
  EXPECT_EQ(of(g.compile(add)), Lines{"stored total: h, a"});
}

TEST_F(Candidates, ReductionsAndLibraryCallsDoNotWaitForTheirConsumer) {
  const Tensor rows = sum(a, {.axes = {1}}).named("rows");
  EXPECT_EQ(of(g.compile(cos(rows).named("y"))), (Lines{"reduction rows: h, a", "root y"}));

  const Tensor product = linear(a, g.param("w", {.input = {16}, .output = {32}})).named("product");
  EXPECT_EQ(of(g.compile(cos(product).named("y"))), (Lines{"library call product: h, a", "root y"}));
}

TEST_F(Candidates, NothingWaitsForAConsumerInALoop) {
  const Tensor total = g.state("total", x.shape());
  const Code loop = g.code("loop", [&] { g.loop(3, [&](const Tensor&) { total.value() *= a; }); });
  EXPECT_EQ(of(g.compile(loop)), (Lines{"last h", "last a", "stored total"}));
}

TEST_F(Candidates, AGradientStandsAsItsValueDoes) {
  const Tensor loss = sum(a * cos(h)).named("loss");
  const Lines lines = of(g.compile(grad_update(loss)));
  EXPECT_THAT(lines, testing::Contains(testing::StartsWith("shared h.grad")));
  EXPECT_THAT(lines, testing::Not(testing::Contains(testing::StartsWith("shared a.grad"))));
}

TEST_F(Candidates, APlanPrintsThemOnRequest) {
  const Plan plan = g.compile(cos(a).named("y")).plan();
  EXPECT_THAT(to_string(plan, PlanView::candidates),
              testing::EndsWith("   1  1 thread\n      root          y  embeds h, a\n"));
  EXPECT_THAT(to_string(plan), testing::Not(testing::HasSubstr("embeds")));
}

}  // namespace
}  // namespace graft::test
