#include "framework/ir/structure.h"
#include "framework/ir/verifier.h"
#include "tests/ir/small_programs.h"

namespace graft::ir {
namespace {

using Printer = SmallProgram;
using Verifier = SmallProgram;
using testing::HasSubstr;

TEST_F(Printer, ShowsEveryKindOfStatement) {
  const NodeId x = node("x");
  const NodeId grad = add_temporary(program.nodes, x, ".grad", {2});
  const NodeId t = integer("t");
  const NodeId f = node("f", Storage::function);
  const NodeId p = node("x", Storage::argument);
  const Index window{.offset = -1, .scales = {2, 1}, .lookups = {{.source = whole(t, {})}}};
  const Assignment pooling{
      .space = {2, 3},
      .target = whole(grad, {2}),
      .accumulator = Accumulator::max,
      .reset = true,
      .value = call(Op::mul, call(Op::sub, load(access(x, {2}, {window})), constant(0.5)),
                    call(Op::relu, read(x)))};
  program.code = {Block{"pool", {Loop{t, 4, true, {When{t, {pooling}}}}}},
                  Function{.name = f, .parameters = {p}, .body = {assign(p, constant(0))}},
                  Call{f, {{x}, {f, {grad}}}},
                  Exchange{grad, add_temporary(program.nodes, grad, ".merge", {2, 2})}, Lazy{}};
  EXPECT_EQ(printed(), R"(pool:
  loop t < 4 backwards:
    when t:
      x.grad[i] =max (x[2*i+j+t-1] - 0.5) * relu(x[i])    for i < 2, j < 3
function f(x#2):
  x#2[i] = 0    for i < 2
f(x, f(..., x.grad))
x.grad.merge = exchange(x.grad)
lazy
)");
}

TEST_F(Printer, StructureIgnoresOnlyWhichNodesAreNamed) {
  const auto structure = [&](NodeId to, NodeId from, double number) {
    const Function function{.body = {assign(to, call(Op::add, read(from), constant(number)))}};
    return close_function(function, program.nodes).closed;
  };
  const NodeId a = node("a");
  const NodeId b = node("b");
  EXPECT_EQ(structure(a, b, 1), structure(b, a, 1));
  EXPECT_NE(structure(a, b, 1), structure(a, a, 1));
  EXPECT_NE(structure(a, b, 1), structure(a, b, 2));
}

TEST_F(Verifier, NamesEachKindOfFault) {
  const NodeId x = node("x");
  const Assignment good = assign(x, read(node("y")));
  const auto fault = [&](const std::function<void(Assignment&)>& spoil) {
    Assignment bad = good;
    spoil(bad);
    return complaint(verify, {bad});
  };
  EXPECT_EQ(complaint(verify, {good}), "");
  EXPECT_EQ(fault([](Assignment& a) { a.space.push_back(2); }),
            "colliding indices in: x[i] = y[i]    for i < 2, j < 2");
  EXPECT_THAT(fault([](Assignment& a) { a.space.clear(); }), HasSubstr("an unknown iterator"));
  EXPECT_THAT(fault([](Assignment& a) { a.reset = true; }), HasSubstr("a reset without an accumulator"));
  EXPECT_THAT(fault([](Assignment& a) { a.value = call(Op::exp); }),
              HasSubstr("a wrong number of arguments"));
  EXPECT_THAT(fault([](Assignment& a) { a.target.subscripts[0].stride = 2; }), HasSubstr("past the end"));
  EXPECT_THAT(fault([&](Assignment& a) { a.target.node = node("in", Storage::input); }),
              HasSubstr("read-only"));
  EXPECT_THAT(fault([&](Assignment& a) { a.value = read(node("f", Storage::function)); }),
              HasSubstr("used as data"));
  EXPECT_THAT(fault([&](Assignment& a) { a.target.subscripts[0].index.lookups = {{1, whole(x, {2})}}; }),
              HasSubstr("an index that is no integer"));
  EXPECT_EQ(complaint(verify, {When{x}}), "x is no scalar condition");
  EXPECT_EQ(complaint(verify, {Loop{x}}), "x is no counter");
  EXPECT_EQ(complaint(verify, {Call{x}}), "x is called but no function");
  EXPECT_EQ(complaint(verify, {Call{}}), "code names a node that does not exist");
}

}  // namespace
}  // namespace graft::ir
