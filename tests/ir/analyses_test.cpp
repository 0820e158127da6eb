// Uses, versions, liveness and hazards.
#include "framework/ir/hazards.h"
#include "framework/ir/liveness.h"
#include "framework/ir/uses.h"
#include "framework/ir/versions.h"
#include "tests/ir/small_programs.h"

namespace graft::ir {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Analyses : public SmallProgram {
 protected:
  NodeId a = node("a");
  NodeId b = node("b");
  NodeId c = node("c");
  NodeId t = integer("t");
  NodeId f = node("f", Storage::function);
};

TEST_F(Analyses, UsesComeInOrderWithReadsBeforeTheirWrite) {
  const Code code{assign(a, call(Op::add, read(b), read(a))),
                  Loop{.counter = t, .count = 2, .body = {assign(c, read(a))}},
                  Call{.callee = f, .arguments = {{.node = a}}}};
  const Uses uses(code);
  EXPECT_THAT(uses.nodes(), ElementsAre(b, a, t, c, f));

  const Assignment& first = *code[0].as<Assignment>();
  const Statement& nested = code[1].as<Loop>()->body[0];
  EXPECT_THAT(uses.of(a), ElementsAre(FieldsAre(0, false, &code[0], &first.value.right().access),
                                      FieldsAre(0, true, &code[0], &first.target),
                                      FieldsAre(1, false, &nested, &nested.as<Assignment>()->value.access),
                                      FieldsAre(2, false, &code[2], nullptr)));
  EXPECT_EQ(uses.last_write(c)->position, 1);
  EXPECT_TRUE(uses.is_written(t));
  EXPECT_FALSE(uses.is_written(b));
  EXPECT_EQ(uses.count(node("unused")), 0);
}

TEST_F(Analyses, AnIndexOfATargetIsReadAndTheBufferOfAnExchangeIsWritten) {
  Assignment scatter = assign(a, constant(1));
  scatter.target = access(a, {2}, {Index{.lookups = {{.source = whole(t, {})}}}});
  const Code code{scatter, Exchange{.source = b, .buffer = c}};
  const Uses uses(code);
  EXPECT_TRUE(mentions(scatter, t));
  EXPECT_FALSE(mentions(scatter, b));
  EXPECT_FALSE(uses.is_written(t));
  EXPECT_FALSE(uses.is_written(b));
  EXPECT_TRUE(uses.is_written(c));
  EXPECT_TRUE(contains<Exchange>(code));
  EXPECT_FALSE(contains<Call>(code));
}

TEST_F(Analyses, AFactHoldsUntilOneOfItsNodesIsWritten) {
  for (const NodeId written : {a, b}) {
    Versions versions;
    versions.note_write(a);
    const std::vector<Version> fact = versions.current(assign(a, read(b)));
    versions.note_write(c);
    EXPECT_TRUE(versions.are_current(fact));
    versions.note_writes(When{.condition = t, .body = {assign(written, constant(0))}});
    EXPECT_FALSE(versions.are_current(fact));
    EXPECT_GT(versions.current(written).write, versions.current(c).write);
    EXPECT_EQ(versions.current(t).write, 0);
  }
}

TEST_F(Analyses, OnlyAWholeWriteThatIsSureToRunEndsALife) {
  LiveNodes live;
  live.add(a);
  Assignment sum = assign(a, read(b));
  sum.accumulator = Accumulator::add;
  live.step_back_over(sum, program.nodes);
  EXPECT_TRUE(live.contains(a));
  EXPECT_TRUE(live.contains(b));

  const size_t branch = live.begin_branch();
  live.step_back_over(assign(a, read(c)), program.nodes);
  EXPECT_FALSE(live.contains(a));
  live.end_branch(branch);
  EXPECT_TRUE(live.contains(a));
  EXPECT_TRUE(live.contains(c));
}

TEST_F(Analyses, ACallReachesAllButLocals) {
  const Code code{assign(c, constant(0)), Function{.name = f, .locals = {a}, .body = {assign(a, read(b))}}};
  EXPECT_THAT(nodes_that_calls_reach(code), UnorderedElementsAre(b));
}

TEST_F(Analyses, ALifetimeRunsFromTheFirstUseToTheLast) {
  Lifetimes lifetimes;
  lifetimes.note(b, 0);
  lifetimes.note(a, 0);
  for (const NodeId each : {c, a, c}) lifetimes.note(each, 2);
  EXPECT_THAT(lifetimes.of(a), FieldsAre(0, 2));
  EXPECT_THAT(lifetimes.starting_at(0), ElementsAre(b, a));
  EXPECT_THAT(lifetimes.ending_at(0), ElementsAre(b));
  EXPECT_THAT(lifetimes.ending_at(1), IsEmpty());
  EXPECT_THAT(lifetimes.ending_at(2), ElementsAre(a, c));
  EXPECT_THAT(lifetimes.starting_at(3), IsEmpty());
}

TEST_F(Analyses, AWriteFollowsEarlierReadsAndWritesAndAReadOnlyWrites) {
  Hazards hazards;
  hazards.add(assign(a, constant(0)), 0);
  hazards.add(assign(b, read(a)), 1);
  EXPECT_THAT(hazards.before(assign(c, read(a))), ElementsAre(0));
  EXPECT_THAT(hazards.before(assign(a, read(c))), ElementsAre(0, 1));
  hazards.add(assign(a, read(c)), 2);
  EXPECT_THAT(hazards.before(assign(a, constant(0))), ElementsAre(2));
  hazards.add_beside(assign(a, read(c)), 3);
  EXPECT_THAT(hazards.before(assign(a, constant(0))), ElementsAre(2, 3));
}

}  // namespace
}  // namespace graft::ir
