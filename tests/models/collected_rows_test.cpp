#include <thread>

#include "graft.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

std::vector<float> all_numbers(const Array& array) {
  std::vector<float> numbers(array.count());
  array.read(0, numbers);
  return numbers;
}

SharedDataset pairs_and_values() {
  return array_dataset({{"x", Array(std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, {5, 2})},
                        {"y", Array(std::vector<float>{9, 1, 2, 8, 3}, {5})}});
}

/// Collects an input and a result, and scores the input's median.
Objective median_objective(const Inputs& in, Mode /*mode*/) {
  const Tensor& y = in["y"];
  Objective objective = mean(y);
  objective.collected = {{"y", y}, {"pair", -in["x"]}};
  objective.score_collected = [](const Collected& rows) {
    std::vector<float> values = all_numbers(rows.at("y"));
    std::ranges::sort(values);
    return Scores{{"median", values[values.size() / 2]}};
  };
  return objective;
}

TEST(CollectedRows, GiveFiguresOfTheWholeDataSet) {
  const SharedDataset data = pairs_and_values();
  Evaluator evaluator(Graph({.threads = 1}), median_objective, data->fields());
  for (const int64_t batch : {2, 5}) {
    EXPECT_EQ(evaluator.run(*data, batch).at("median"), 3);
    const Array& pairs = evaluator.collected().at("pair");
    EXPECT_THAT(pairs.dims(), ::testing::ElementsAre(5, 2));
    EXPECT_THAT(all_numbers(pairs), ::testing::ElementsAre(0, -1, -2, -3, -4, -5, -6, -7, -8, -9));
  }
}

TEST(CollectedRows, ReachEveryRankEvenOneWithoutASample) {
  const SharedDataset data = pairs_and_values();
  std::vector<std::jthread> threads;
  for (const std::shared_ptr<Communicator>& ranks : local_replicas(3)) {
    threads.emplace_back([&data, ranks] {
      Evaluator evaluator(Graph({.threads = 1}), median_objective, data->fields());
      EXPECT_EQ(evaluator.run(*data, 2, *ranks).at("median"), 3);
      EXPECT_THAT(all_numbers(evaluator.collected().at("y")), ::testing::ElementsAre(9, 2, 3, 1, 8));
    });
  }
}

}  // namespace
}  // namespace graft::test
