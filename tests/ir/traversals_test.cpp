// The four visitors, and the transform.
#include "framework/ir/transform.h"
#include "tests/ir/small_programs.h"

namespace graft::ir {
namespace {

class Traversals : public SmallProgram {
 protected:
  // a = b + 1, then twice b = 2, and lazily a = 3.
  Traversals() {
    const auto build = [this] {
      ++forced;
      return Code{assign(a, constant(3))};
    };
    program.code = {assign(a, call(Op::add, read(b), constant(1))),
                    Loop{.counter = integer("t"), .count = 2, .body = {assign(b, constant(2))}}, Lazy{build}};
  }

  Code force() const { return program.code.back().as<Lazy>()->force(); }

  static std::vector<double> constants(const Code& code) {
    std::vector<double> found;
    iter(code, [&](const Expr& expr) {
      if (expr.op == Op::constant) found.push_back(expr.number);
    });
    return found;
  }

  NodeId a = node("a");
  NodeId b = node("b");
  int forced = 0;
};

using testing::ElementsAre;

TEST_F(Traversals, IterVisitsTheKindsThatItIsAskedForParentsFirst) {
  std::string seen;
  iter(program.code, Match{[&](const Statement&) { seen += "| "; }, [&](const Loop&) { seen += "loop "; },
                           [&](const NodeId& id) { seen += name_of(program.nodes, id) + ' '; }});
  EXPECT_EQ(seen, "| b a | loop t | b | ");
  EXPECT_EQ(forced, 0);
}

TEST_F(Traversals, ReduceThreadsATotalAndReachesIntoLookups) {
  const auto count = [](int total, const Access&) { return total + 1; };
  EXPECT_EQ(ir::reduce(program.code, 0, count), 3);
  const Index looked_up{.lookups = {{.source = whole(integer("i"), {})}}};
  EXPECT_EQ(ir::reduce(load(access(a, {2}, {looked_up})), 0, count), 2);
}

TEST_F(Traversals, MapRewritesChildrenFirstAndLazyCodeLate) {
  map(program.code, [](Expr& expr) {
    if (expr.op == Op::constant) expr.number *= 10;
    if (expr.op == Op::add) expr = constant(expr.args[1].number + 1);
  });
  EXPECT_THAT(constants(program.code), ElementsAre(11, 20));
  EXPECT_EQ(forced, 0);
  EXPECT_THAT(constants(force()), ElementsAre(30));
}

TEST_F(Traversals, MapReduceDoesBoth) {
  const double sum = map_reduce(program.code, 0.0, [](double total, Expr& expr) {
    return expr.op == Op::constant ? expr.number += total : total;
  });
  EXPECT_EQ(sum, 3);
  EXPECT_THAT(constants(program.code), ElementsAre(1, 3));
  EXPECT_THAT(constants(force()), ElementsAre(6));
}

struct Rewritten {
  int constants = 0;
  bool is_complete = true;

  static Rewritten empty() { return {}; }
  static Rewritten empty_for_lazy() { return {.is_complete = false}; }
  static Rewritten combine(Rewritten a, Rewritten b) {
    return {a.constants + b.constants, a.is_complete && b.is_complete};
  }
};

struct WithoutLazy {
  static WithoutLazy empty();
  static WithoutLazy combine(WithoutLazy, WithoutLazy);
};
static_assert(UpValue<Rewritten> && !UpValue<WithoutLazy>);

// Makes each constant 100 times the depth of loops around it (Down) plus its ordinal (Acc), and counts them
// (Up).
struct Renumber : Transform<Renumber, int, int, Rewritten> {
  Rewritten statement(Statement& statement, const int& depth, int& ordinal) {
    return over(statement, depth + (statement.as<Loop>() != nullptr ? 1 : 0), ordinal);
  }
  Rewritten expression(Expr& expr, const int& depth, int& ordinal) {
    if (expr.op != Op::constant) return over(expr, depth, ordinal);
    expr.number = 100 * depth + ++ordinal;
    return {.constants = 1};
  }
};

TEST_F(Traversals, DownIsHandedToChildrenAccIsThreadedAndUpIsCombined) {
  program.code.back() = assign(a, constant(0));
  const Rewritten up = Renumber().run(program.code, 0, 10);
  EXPECT_THAT(constants(program.code), ElementsAre(11, 112, 13));
  EXPECT_EQ(up.constants, 3);
  EXPECT_TRUE(up.is_complete);
}

TEST_F(Traversals, APassIsAppliedToLazyCodeWhenThatIsForced) {
  const Rewritten up = Renumber().run(program.code, 5, 10);
  EXPECT_EQ(up.constants, 2);
  EXPECT_FALSE(up.is_complete);
  EXPECT_EQ(forced, 0);
  EXPECT_THAT(constants(force()), ElementsAre(513));
}

// Wraps each load in abs. It steps `on` the right of a sum, and skips `over` the left to its children.
struct WrapLoads : Transform<WrapLoads> {
  Nothing expression(Expr& expr, const Nothing& down, Nothing& acc) {
    if (expr.op == Op::add)
      return Nothing::combine(over(expr.args[0], down, acc), on(expr.args[1], down, acc));
    if (expr.op != Op::load) return over(expr, down, acc);
    expr = call(Op::abs, expr);
    return {};
  }
};

TEST_F(Traversals, SkippingOverANodeLeavesItAndReachesItsChildren) {
  program.code = {assign(a, call(Op::add, read(a), read(b))),
                  assign(a, call(Op::add, call(Op::exp, read(a)), constant(1)))};
  WrapLoads().run(program.code);
  EXPECT_EQ(printed(),
            "a[i] = a[i] + abs(b[i])    for i < 2\n"
            "a[i] = exp(abs(a[i])) + 1    for i < 2\n");
}

}  // namespace
}  // namespace graft::ir
