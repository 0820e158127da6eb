#include "ops/einsum.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class EinsumSpecs : public WithGraph {
 protected:
  std::string result(const std::string& spec, const std::vector<Shape>& shapes) const {
    std::vector<Tensor> operands;
    for (const Shape& shape : shapes)
      operands.push_back(g.local(text("operand", operands.size() + 1), shape));
    const Tensor tensor = einsum(spec, operands);
    g.compile(tensor).run();
    return to_string(tensor.shape());
  }
};

TEST_F(EinsumSpecs, NameRowsWithLettersOrWords) {
  const Shape x{.batch = {2}, .output = {3}};
  const Shape w{.input = {3}, .output = {4}};
  EXPECT_EQ(result("b|i; i->o => b|o", {x, w}), "2|4");
  EXPECT_EQ(result("sample|in; in->out => in,sample->out", {x, w}), "3,2->4");
  EXPECT_EQ(result("i->o => o|", {w}), "4|");
}

TEST_F(EinsumSpecs, RowVariablesStandAnywhereInARow) {
  const Shape x{.batch = {2, 3}, .output = {4, 5, 6, 7}};
  EXPECT_EQ(result("...|a...z => ...|z...a", {x}), "2,3|7,5,6,4");
  EXPECT_EQ(result("..b..|..rest..z => ..rest..|..b..->z", {x}), "4,5,6|2,3->7");
}

TEST_F(EinsumSpecs, NumpysSpellingFollowsTheStoredOrder) {
  const Shape x{.batch = {2}, .output = {3}};
  const Shape w{.input = {3}, .output = {4}};
  EXPECT_EQ(result("bi,oi->bo", {x, w}), "2|4");
  EXPECT_EQ(result("...i,oi", {x, w}), "2|4");
}

TEST_F(EinsumSpecs, ReduceTakeDiagonalsPinAndConvolve) {
  const Tensor square = g.constant({{1, 2}, {3, 4}});
  EXPECT_EQ(evaluate(einsum("ij=>j", square)), (Floats{4, 6}));
  EXPECT_EQ(evaluate(einsum("ii=>i", square)), (Floats{1, 4}));
  EXPECT_EQ(evaluate(einsum("1j=>j", square)), (Floats{3, 4}));
  EXPECT_EQ(evaluate(einsum("0j=>jj", square)), (Floats{1, 0, 0, 2}));

  const Tensor signal = g.constant({1, 2, 3, 4, 5, 6});
  const Tensor filter = g.constant({100, 10, 1});
  EXPECT_EQ(evaluate(einsum("2*o+k; k => o", signal, filter)), (Floats{123, 345}));
  EXPECT_EQ(evaluate(einsum("k+2*o; k => o", signal, filter)), (Floats{123, 345}));
  EXPECT_EQ(evaluate(einsum("o+2*k; k => o", signal, filter)), (Floats{135, 246}));
  EXPECT_EQ(evaluate(einsum("2*o+k-1; k => o", signal, filter)), (Floats{12, 234, 456}));
}

TEST_F(EinsumSpecs, EquateSizesAndDoNotBroadcast) {
  const Shape one{.output = {1}};
  const Shape three{.output = {3}};
  EXPECT_REFUSED(result("i;i=>i", {three, one}), "(3) do not match the output axes of 'operand2' (1 in 'i')");
  EXPECT_REFUSED(result("ij->i", {three}), "(3) do not match the 2 that the spec 'ij->i' names");
  EXPECT_REFUSED(result("3=>", {three}), "do not match the positions that the spec '3=>' reads");
  EXPECT_REFUSED(result("o+k;k=>o", {one, three}), "do not match the positions that the spec");
  EXPECT_REFUSED(result("i+j=>", {three}), "leaves two labels of one axis without a size");
  EXPECT_REFUSED(result("i,i->", {three}), "takes 2 operands, but got 1");
}

TEST_F(EinsumSpecs, AMalformedOneShowsThePosition) {
  const auto refusal = [&](const std::string& spec) { return refusal_of([&] { result(spec, {Shape{}}); }); };
  EXPECT_EQ(refusal("i?j=>i"), "einsum: expected a label, ';' or '=>' at position 2\n  i?j=>i\n   ^");
  for (const auto& [spec, fault] : std::vector<std::pair<std::string, std::string>>{
           {"ij;jk", "expected a label, ',' or '->' (or '=>', for a spec with rows) at position 3"},
           {"i=>i=>i", "expected a label or the end at position 5"},
           {"a|b|c=>a", "expected a label, ';' or '=>' at position 4"},
           {"...i...=>i", "a row has at most one '...' or '..name..' at position 5"},
           {"i.j=>i", "expected '...' or '..name..' at position 2"},
           {"..v=>", "expected '..' after the row variable's name at position 4"},
           {"0*i=>i", "a stride must be at least 1 at position 3"},
           {"i+=>i", "expected a label at position 3"},
           {"in,=>in", "expected a label at position 4"},
           {"99999=>", "expected a number from 0 to 65535 at position 1"},
           {"ij->ik", "no operand has the result's 'k' at position 6"},
           {"i=>.. v ..", "no operand has the result's '..v..' at position 4"},
           {"in=>n,in", "no operand has the result's 'n' at position 5"},
           {"i=>...i", "no operand has the result's '...' at position 4"}}) {
    EXPECT_THAT(refusal(spec), testing::HasSubstr(fault)) << spec;
  }
}

}  // namespace
}  // namespace graft::test
