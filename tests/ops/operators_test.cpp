// Every operator against PyTorch.

#include "tests/ops/cases.h"

namespace graft::test {
namespace {

class Operators : public testing::Test {
 protected:
  void expect_like_pytorch(const std::string& family) const {
    for (const auto& [name, function] : cases.at(family))
      EXPECT_NO_THROW(expect_as_recorded(fixture, name, function)) << name;
  }

  std::map<std::string, Cases> cases = operator_cases();
  Fixture fixture{"operators.bin"};
};

TEST_F(Operators, Pointwise) { expect_like_pytorch("pointwise"); }
TEST_F(Operators, Reductions) { expect_like_pytorch("reductions"); }
TEST_F(Operators, Movement) { expect_like_pytorch("movement"); }
TEST_F(Operators, Indexing) { expect_like_pytorch("indexing"); }
TEST_F(Operators, Resizing) { expect_like_pytorch("resizing"); }
TEST_F(Operators, Products) { expect_like_pytorch("products"); }
TEST_F(Operators, Images) { expect_like_pytorch("images"); }
TEST_F(Operators, Norms) { expect_like_pytorch("norms"); }
TEST_F(Operators, Attention) { expect_like_pytorch("attentions"); }
TEST_F(Operators, Losses) { expect_like_pytorch("losses"); }

TEST_F(Operators, SecondDerivatives) {
  for (const auto& family : cases) {
    for (const auto& [name, function] : family.second)
      EXPECT_NO_THROW(expect_second_derivatives(fixture, name, function)) << name;
  }
}

TEST_F(Operators, EveryRecordedFunctionHasACase) {
  std::set<std::string> names;
  for (const auto& family : cases) {
    for (const auto& entry : family.second) names.insert(entry.first);
  }
  EXPECT_EQ(names, recorded_names(fixture));
}

}  // namespace
}  // namespace graft::test
