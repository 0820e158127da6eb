#include "tests/ops/reference.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

void replace_all(std::string& spec, const std::string& from, const std::string& to) {
  for (size_t at = spec.find(from); at != std::string::npos; at = spec.find(from))
    spec.replace(at, from.size(), to);
}

TEST(Einsum, AgreesWithNumPy) {
  const Fixture fixture("einsum.bin");
  const std::set<std::string> specs = recorded_names(fixture);
  EXPECT_GE(specs.size(), 100);
  for (const std::string& spec : specs) {
    EXPECT_NO_THROW(expect_as_recorded(fixture, spec, [&](const Tensors& x) { return einsum(spec, x); }))
        << spec;
  }
}

TEST(Einsum, TheSpellingWithRowsAgreesToo) {
  const Fixture fixture("einsum.bin");
  for (const auto& entry : fixture.arrays()) {
    const std::string& key = entry.first;
    if (!key.ends_with(": value") || key.find("->") == std::string::npos) continue;
    std::string spec = key.substr(0, key.find(" @ "));
    replace_all(spec, ",", ";");
    replace_all(spec, "->", "=>");
    SCOPED_TRACE(spec);
    const auto function = [&](const Tensors& x) { return einsum(spec, x); };
    Recorded(fixture, key.substr(0, key.rfind(':')), function, Recorded::Sizing::numbers)
        .expect_values_on(Backend::interpreter);
  }
}

TEST(Einsum, ManyOperandsAreContractedInACheapOrder) {
  const Graph g;
  const Tensor a = g.input("a", {.output = {512, 512}});
  const Tensor b = g.input("b", {.output = {512, 512}});
  const Tensor few = g.input("few", {.output = {512, Graph::size("n")}});
  double flops = 0;
  for (const StageInfo& stage : g.compile(einsum("ij,jk,kn->in", a, b, few)).plan({{"n", 16}}).stages()) {
    flops += stage.flops;
  }
  EXPECT_EQ(flops, 2 * (2.0 * 512 * 512 * 16));
}

TEST(Einsum, APermutedBatchedMatmulAndItsGradientsAreMatmuls) {
  const Graph g;
  const Tensor a = g.param("a", {.input = Row{}, .output = {48, 3, 32}});
  const Tensor b = g.param("b", {.input = Row{}, .output = {40, 32, 3}});
  int matmuls = 0;
  for (const StageInfo& stage :
       g.compile(grad_update(sum(tanh(einsum("ibj,kjb->kbi", a, b))))).plan().stages()) {
    matmuls += stage.kind == "matmul" ? 1 : 0;
  }
  EXPECT_EQ(matmuls, 3);
}

TEST(Einsum, ManyOperandsKeepTheirRows) {
  const Graph g;
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {3}});
  const Tensor first = g.param("first", {.input = {3}, .output = {4}});
  const Tensor second = g.param("second", {.input = {4}, .output = {5}});
  EXPECT_EQ(to_string(einsum("...|i; i->j; j->k => ...|k", x, first, second).shape()), "n|5");
  EXPECT_EQ(to_string(einsum("bi,ji,kj->bk", x, first, second).shape()), "n|5");
}

TEST(Einsum, AMismatchNamesBothOperands) {
  const Graph g;
  const Tensor a = g.input("a", {.output = {2, 3}});
  const Tensor b = g.input("b", {.output = {4, 5}});
  EXPECT_REFUSED(einsum("ij,jk->ik", a, b),
                 "einsum: the axes of 'a' (2,3) do not match the axes of 'b' (4,5");
  EXPECT_REFUSED(einsum("ij,jk,lk->il", a, b, b), "the axes of 'a' (2,3) do not match the axes of 'b' (4,5");
  EXPECT_REFUSED(einsum("ij,jk->ik", a, b, b), "takes 2 operands, but got 3");
  EXPECT_REFUSED(einsum("ij,ij,ij->q", a, a, a), "no operand has the result's 'q'");
  EXPECT_REFUSED(einsum("@", a, b), "at position 1");
}

TEST(Einsum, SymbolsThatMeetInAChainMustBeEqual) {
  const Graph g;
  const Tensor a = g.input("a", {.output = {Graph::size("n")}});
  const Tensor b = g.input("b", {.output = {Graph::size("m")}});
  const Routine routine = g.compile(einsum("i,i,i->", a, a, b));
  EXPECT_REFUSED(routine.plan({{"n", 3}, {"m", 4}}), "the size of 'i' is 4, but must be 3");
}

}  // namespace
}  // namespace graft::test
