// Single passes on small programs, and what stops them. The random programs test that they keep the meaning.
#include "framework/compile/passes.h"

#include <string>

#include "framework/schedule/passes.h"
#include "tests/ir/small_programs.h"

namespace graft::ir {
namespace {

class SinglePasses : public SmallProgram {
 protected:
  std::string after(void (*pass)(Program&), Code code) {
    program.code = std::move(code);
    pass(program);
    return printed();
  }
  std::string as_text(const Code& code) const { return to_string(code, program.nodes); }

  static Assignment add_to(NodeId id, Expr value) {
    Assignment sum = assign(id, std::move(value));
    sum.accumulator = Accumulator::add;
    return sum;
  }
  static Expr exp_of(NodeId id) { return call(Op::exp, read(id)); }
  Loop twice(Code body) const { return {.counter = round, .count = 2, .body = std::move(body)}; }

  // `id =+ merge(id)` between two replicas, as it is recorded.
  Code all_reduce(NodeId id) {
    const Extents dims{2, 2};
    const NodeId buffer = program.nodes.add({.dims = dims});
    Code code{Exchange{.source = id, .buffer = buffer}};
    for (const int64_t replica : {0, 1}) {
      Assignment sum = add_to(id, load(access(buffer, dims, {Index{.offset = replica}, Index::iterator(0)})));
      sum.reset = replica == 0;
      code.emplace_back(std::move(sum));
    }
    return code;
  }

  NodeId x = node("x");
  NodeId y = node("y");
  NodeId a = node("a", Storage::temporary);
  NodeId b = node("b", Storage::temporary);
  NodeId round = integer("round");
};

TEST_F(SinglePasses, FlatteningReachesIntoLoopsAndLazyCode) {
  const Lazy lazy{[this] { return Code{Block{.body = {assign(b, read(a))}}}; }};
  EXPECT_EQ(after(compile::flatten, {Block{.body = {assign(a, read(x)), twice({lazy})}}, assign(y, read(b))}),
            as_text({assign(a, read(x)), twice({assign(b, read(a))}), assign(y, read(b))}));
}

TEST_F(SinglePasses, AFillJoinsItsFirstUseButStaysOutOfALoop) {
  EXPECT_EQ(after(compile::fold_fills, {assign(y, constant(0)), assign(a, read(x)), add_to(y, read(a))}),
            as_text({assign(a, read(x)), assign(y, read(a))}));
  const Code with_loop{assign(y, constant(0)), twice({add_to(y, read(x))})};
  EXPECT_EQ(after(compile::fold_fills, with_loop), as_text(with_loop));
}

TEST_F(SinglePasses, AResultThatIsSetInPartsNeedsNoFill) {
  const NodeId z = node("z");
  const auto part = [&](NodeId id, int64_t offset, NodeId from) {
    return Assignment{.target = access(id, {2}, {Index{.offset = offset}}),
                      .value = load(access(from, {2}, {Index{}}))};
  };
  const auto zero = [&](NodeId id) { return assign(id, constant(0)); };
  EXPECT_EQ(after(compile::fold_fills,
                  {zero(y), part(y, 0, x), zero(z), part(z, 1, x), part(y, 1, x), part(z, 0, x)}),
            as_text({part(y, 0, x), part(z, 1, x), part(y, 1, x), part(z, 0, x)}));
  // A gap, a read between the parts, and a temporary.
  for (const Code& code : {Code{zero(y), part(y, 0, x), part(y, 0, x)},
                           Code{zero(y), part(y, 1, x), assign(z, read(y)), part(y, 0, x)},
                           Code{zero(a), part(a, 0, x), part(a, 1, x)}})
    EXPECT_EQ(after(compile::fold_fills, code), as_text(code));
}

TEST_F(SinglePasses, WhatOnlyTheNextRoundReadsIsNotDead) {
  EXPECT_EQ(after(compile::remove_dead_code,
                  {twice({add_to(y, read(a)), assign(a, exp_of(x)), assign(b, exp_of(x))})}),
            as_text({twice({add_to(y, read(a)), assign(a, exp_of(x))})}));
}

TEST_F(SinglePasses, AValueIsSharedThroughEqualOperandsUntilOneChanges) {
  const NodeId z = node("z");
  EXPECT_EQ(after(compile::share_common_values,
                  {assign(a, exp_of(x)), assign(b, exp_of(x)), assign(y, exp_of(a)), assign(z, exp_of(b))}),
            as_text({assign(a, exp_of(x)), assign(b, read(a)), assign(y, exp_of(a)), assign(z, read(y))}));
  for (const NodeId changed : {x, a}) {
    const Code code{assign(a, exp_of(x)), add_to(changed, constant(1)), assign(b, exp_of(x))};
    EXPECT_EQ(after(compile::share_common_values, code), as_text(code));
  }
}

TEST_F(SinglePasses, ACopyIsReadThroughUntilItsSourceMayHaveChanged) {
  EXPECT_EQ(after(compile::propagate_copies, {assign(a, read(x)), assign(y, exp_of(a))}),
            as_text({assign(a, read(x)), assign(y, exp_of(x))}));
  const Assignment change = assign(x, exp_of(y));
  for (const Code& code : {Code{assign(a, read(x)), change, assign(y, exp_of(a))},
                           Code{assign(a, read(x)), twice({change}), assign(y, exp_of(a))},
                           Code{assign(a, read(x)), twice({assign(y, exp_of(a)), change})}}) {
    EXPECT_EQ(after(compile::propagate_copies, code), as_text(code));
  }
}

TEST_F(SinglePasses, ABucketIsFilledInTheOrderOfReadinessAndStartsAfterItsLastSource) {
  program.code = {assign(y, constant(1)), assign(x, constant(2)), assign(a, constant(3)),
                  Block{.body = all_reduce(x)}, Block{.body = all_reduce(y)}};
  compile::flatten(program);
  compile::bucket_all_reduces(program);
  scheduler::start_sums_early(program);

  std::string order;
  iter(program.code,
       Match{[&](const Assignment& each) { order += name_of(program.nodes, each.target.node) + ' '; },
             [&](const Exchange& each) {
               order += each.kind == Exchange::Kind::start_sum ? "start " : "finish ";
             }});
  EXPECT_EQ(order, "y x y.bucket y.bucket start a finish y x ");
}

}  // namespace
}  // namespace graft::ir
