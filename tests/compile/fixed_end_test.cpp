// An optimizer's update is planned once for all the sizes of a routine.
#include "framework/tensor/run/fixed_end.h"

#include <cmath>
#include <cstdint>
#include <vector>

#include <gtest/gtest.h>

#include "ops/ops.h"
#include "optim/adam.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

// Enough parameters for their update to be split off.
struct ManyParameters {
  static constexpr int64_t width = 5;

  Tensor loss_of(Tensor h, int layers) const {
    for (int layer = 0; layer < layers; ++layer) h = tanh(h + random_param(g, plain_shape({width})));
    return mean(square(h));
  }
  Code step_on(const Tensor& of) const {
    return sequence({grad_update(of), Optimizer(of, AdamW::Options{.lr = rate, .clip = 0.01}).update()});
  }
  bool is_split(const Code& code) const {
    detail::GraphState& state = *detail::Internals::state(g);
    return split_off_fixed_end(state, gather(state, *detail::Internals::steps(code), {})) != nullptr;
  }

  Graph g{GraphOptions{}};
  Size rows = Graph::size("n");
  Tensor x = g.input("x", {.batch = {rows}, .output = {width}});
  Tensor rate = g.scalar("rate", 1);
};

// Each batch comes with another rate. The second holds a NaN, so its step is skipped.
std::vector<float> weights_after(const ManyParameters& net, const std::vector<int64_t>& batches) {
  const Tensor loss = net.loss_of(net.x, 36);
  const Code step = net.step_on(loss);
  EXPECT_EQ(net.is_split(step), !net.rows.is_number());
  Routine routine = net.g.compile(step);
  Dice dice(1);
  std::vector<float> results;
  for (size_t i = 0; i < batches.size(); ++i) {
    std::vector<float> values = dice.numbers(batches[i] * ManyParameters::width);
    if (i == 1) values.front() = NAN;
    routine.run({{net.x, values}, {net.rate, 0.01 * static_cast<double>(i + 1)}});
    if (i != 1) results.push_back(routine.read(loss).front());
  }
  for (const Tensor& parameter : net.g.parameters()) {
    for (const float weight : parameter.read()) results.push_back(weight);
  }
  return results;
}

TEST(FixedEnd, FollowsPlansOfAnySizeAsInTheInterpreter) {
  const std::vector<int64_t> batches{3, 3, 40, 1, 3};
  const std::vector<float> wanted = weights_after({.g = Graph({.backend = Backend::interpreter})}, batches);
  EXPECT_TRUE(agree(weights_after({.g = Graph({.threads = 3, .checked = true})}, batches), wanted));
}

TEST(FixedEnd, GivesTheBitsOfTheWholeRoutine) {
  const std::vector<int64_t> batches{9, 9, 9};
  EXPECT_EQ(weights_after({}, batches), weights_after({.rows = 9}, batches));
}

TEST(FixedEnd, StaysWithTheRestIfItIsShortOrNeedsThat) {
  const ManyParameters few;
  EXPECT_FALSE(few.is_split(few.step_on(few.loss_of(few.x, 3))));

  const ManyParameters net;
  const Tensor ids = net.g.labels("ids", {.batch = {net.rows}});
  const Tensor rows = embedding(random_param(net.g, plain_shape({9, ManyParameters::width})), ids);
  EXPECT_FALSE(net.is_split(net.step_on(net.loss_of(rows, 36))));

  const ManyParameters sized;
  const Code step = sized.step_on(sized.loss_of(sized.x, 36));
  const Code reads_size = sized.g.code("size", [&] { sized.rate.value() = sized.rows; });
  EXPECT_TRUE(sized.is_split(step));
  EXPECT_FALSE(sized.is_split(sequence({step, reads_size})));
}

}  // namespace
}  // namespace graft::test
