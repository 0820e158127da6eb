#include "framework/ir/structure.h"

#include <functional>
#include <limits>
#include <map>

#include "tests/ir/small_programs.h"

namespace graft::ir {
namespace {

using testing::ElementsAre;

class Structure : public SmallProgram {
 protected:
  ClosedFunction closed(Code body, std::vector<NodeId> locals = {}) const {
    return close_function({.locals = std::move(locals), .body = std::move(body)}, program.nodes).closed;
  }

  // to[i] += from[i + shift] * 0
  Assignment sample(NodeId to, NodeId from) const {
    Index shifted = Index::iterator(0);
    shifted.lookups.push_back({.source = whole(shift, {})});
    Assignment assignment = assign(to, call(Op::mul, load(access(from, {2}, {shifted})), constant(0)));
    assignment.accumulator = Accumulator::add;
    return assignment;
  }

  static void expect_same(const ClosedFunction& first, const ClosedFunction& second) {
    EXPECT_TRUE(first == second);
    EXPECT_EQ(structural_hash(first), structural_hash(second));
  }

  static void expect_different(const ClosedFunction& first, const ClosedFunction& second) {
    EXPECT_FALSE(first == second);
    EXPECT_FALSE(second == first);
    EXPECT_NE(structural_hash(first), structural_hash(second));
  }

  const NodeId shift = integer("shift");
  const NodeId a = node("a");
  const NodeId b = node("b");
  const NodeId c = node("c");
  const NodeId d = node("d");
};

TEST_F(Structure, ClosingNumbersParametersAndThenLocalsByFirstUse) {
  const Code body{assign(c, read(d)), assign(b, read(c)), assign(a, read(b))};
  const Closure closure = close_function({.locals = {b, c}, .body = body}, program.nodes);
  EXPECT_THAT(closure.originals, ElementsAre(d, a, c, b));
  EXPECT_THAT(closure.closed.function.parameters, ElementsAre(NodeId{0}, NodeId{1}));
  EXPECT_THAT(closure.closed.function.locals, ElementsAre(NodeId{2}, NodeId{3}));
  EXPECT_TRUE(free_nodes(closure.closed.function).empty());
}

TEST_F(Structure, IsBlindToOriginsAndToWhereNodesAreStored) {
  program.nodes[c] = {.origin = {.role = "relu", .from = a}, .dims = {1, 2}, .standing = Standing::embedded};
  program.nodes[d].storage = Storage::input;
  Assignment elsewhere = sample(c, d);
  elsewhere.where = std::source_location::current();
  expect_same(closed({Block{.name = "one", .body = {sample(a, b)}}}),
              closed({Block{.name = "other", .body = {elsewhere}}}));
}

TEST_F(Structure, AMissingScaleIsZero) {
  Assignment padded = sample(a, b);
  padded.target.subscripts[0].index.scales = {1, 0, 0};
  expect_same(closed({sample(a, b)}), closed({padded}));
}

TEST_F(Structure, ANanIsItself) {
  const Expr nan = constant(std::numeric_limits<double>::quiet_NaN());
  expect_same(closed({assign(a, nan)}), closed({assign(b, nan)}));
}

TEST_F(Structure, TellsNearMissesOfAnAssignmentApart) {
  const auto factor = [](Assignment& each) -> double& { return each.value.args[1].number; };
  const auto source = [](Assignment& each) -> Subscript& { return each.value.args[0].access.subscripts[0]; };
  const std::map<std::string, std::function<void(Assignment&)>> changes{
      {"a constant", [&](Assignment& each) { factor(each) = 1e-300; }},
      {"the sign of zero", [&](Assignment& each) { factor(each) = -0.0; }},
      {"a stride", [&](Assignment& each) { source(each).stride = 2; }},
      {"an extent", [&](Assignment& each) { source(each).extent = 1; }},
      {"an offset", [&](Assignment& each) { source(each).index.offset = 1; }},
      {"a scale", [&](Assignment& each) { source(each).index.scales = {0, 1}; }},
      {"a lookup's scale", [&](Assignment& each) { source(each).index.lookups[0].scale = 2; }},
      {"the operation", [](Assignment& each) { each.value.op = Op::add; }},
      {"integers", [](Assignment& each) { each.value.on_integers = true; }},
      {"the order of arguments", [](Assignment& each) { std::swap(each.value.args[0], each.value.args[1]); }},
      {"the space", [](Assignment& each) { each.space = {1}; }},
      {"the accumulator", [](Assignment& each) { each.accumulator = Accumulator::max; }},
      {"the reset", [](Assignment& each) { each.reset = true; }},
      {"the engine", [](Assignment& each) { each.engine = Engine::matmul; }},
  };
  for (const auto& [name, change] : changes) {
    SCOPED_TRACE(name);
    Assignment changed = sample(a, b);
    change(changed);
    expect_different(closed({sample(a, b)}), closed({changed}));
  }
}

TEST_F(Structure, TellsTypesAndSizesOfNodesApart) {
  program.nodes[c].type = ElementType::i32;
  program.nodes[d].dims = {3};
  expect_different(closed({sample(a, b)}), closed({sample(a, c)}));
  expect_different(closed({sample(a, b)}), closed({sample(a, d)}));
}

TEST_F(Structure, TellsWhichOperandsAreOneNode) {
  const auto sum = [&](NodeId to, NodeId left, NodeId right) {
    return closed({assign(to, call(Op::add, read(left), read(right)))});
  };
  expect_same(sum(a, a, b), sum(c, c, a));
  expect_different(sum(a, b, c), sum(a, b, b));
  expect_different(sum(a, a, b), sum(a, b, a));
}

TEST_F(Structure, TellsALocalFromAParameter) {
  const Code body{assign(b, read(a)), assign(c, read(b))};
  expect_different(closed(body), closed(body, {b}));
  expect_different(closed(body, {c}), closed(body, {b}));
}

TEST_F(Structure, TellsStatementsApart) {
  const Code body{sample(a, b)};
  const Loop loop{.counter = shift, .count = 2, .body = body};
  const Loop backwards{.counter = shift, .count = 2, .reversed = true, .body = body};
  expect_different(closed({loop}), closed({backwards}));
  expect_different(closed({loop}), closed({When{.condition = shift, .body = body}}));
  expect_different(closed(body), closed({sample(a, b), sample(a, b)}));
  EXPECT_THROW(structural_hash(closed({Lazy{}})), InternalError);
}

}  // namespace
}  // namespace graft::ir
