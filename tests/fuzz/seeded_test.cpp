// A quick, repeatable run of each fuzz target. `./run fuzz` searches further.
#include <gtest/gtest.h>

#include "tests/fuzz/targets.h"
#include "tests/support/dice.h"

namespace graft::test {
namespace {

std::string mutated(std::string input, Dice& dice) {
  for (int64_t edits = dice.between(1, 3); edits > 0 && !input.empty(); --edits) {
    const int64_t place = dice.below(std::ssize(input));
    const int64_t length = dice.between(1, 8);
    switch (dice.below(4)) {  // clang-format off
      case 0: input[place] = static_cast<char>(dice.below(256)); break;
      case 1: input[place] = input[dice.below(std::ssize(input))]; break;
      case 2: input.insert(place, input.substr(dice.below(std::ssize(input)), length)); break;
      default: input.erase(place, length);
    }  // clang-format on
  }
  return input;
}

using Parser = testing::TestWithParam<FuzzTarget>;

TEST_P(Parser, AcceptsOrRefusesMutationsOfItsExamples) {
  const FuzzTarget& target = GetParam();
  for (const std::string& example : target.examples) ASSERT_NO_THROW(target.parse(example)) << example;
  constexpr int trials = 3000;
  int accepted = 0;
  for (int seed = 0; seed < trials; ++seed) {
    Dice dice(seed);
    const std::string input = mutated(dice.pick(target.examples), dice);
    ASSERT_NO_THROW(accepted += target.accepts(input) ? 1 : 0) << testing::PrintToString(input);
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, trials);
}

INSTANTIATE_TEST_SUITE_P(, Parser, testing::ValuesIn(fuzz_targets()),
                         [](const auto& each) { return each.param.name; });

}  // namespace

void PrintTo(const FuzzTarget& target, std::ostream* out) { *out << target.name; }

}  // namespace graft::test
