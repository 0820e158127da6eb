// A plan that is made to be run schedules equal kernels once. The tests that compare routines with the
// interpreter run such plans too.
#include <cstdint>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "framework/base/error.h"
#include "ops/ops.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

// Layers that are equal, or differ only in a constant, in which operands are one, or in a shared weight.
Tensor nearly_equal_layers(const Graph& g, Dice& dice) {
  // Enough for the threads to take slices, and to join their sums.
  const int64_t rows = dice.pick<int64_t>({2048, 3001});
  constexpr int64_t width = 24;
  Tensor h = random_param(g, plain_shape({rows, width}));
  Tensor weight;
  for (int layer = 0; layer < 6; ++layer) {
    if (!weight || !dice.one_in(6)) weight = random_param(g, plain_shape({width, width}));
    const Tensor centred = h - mean(h, {.axes = {0}});
    const Tensor gate = tanh(linear(centred, weight) * (dice.one_in(6) ? 0.1 : 0.2));
    h = centred + gate * (dice.one_in(6) ? gate : centred);
  }
  return mean(square(h));
}

TEST(TwinKernels, GiveTheBitsOfKernelsThatAreScheduledOneByOne) {
  for (const uint64_t seed : seeds(many_threads.size())) {
    SCOPED_TRACE(text("seed ", seed));
    Dice dice(seed);
    AnyMachine code([&](const Graph& g) { return grad_update(nearly_equal_layers(g, dice)); });
    const int threads = many_threads.at(seed % many_threads.size());
    scheduler::Options one_by_one = AnyMachine::options(machine_with(threads));
    one_by_one.fuse = seed % 3 != 2;
    scheduler::Options with_twins = one_by_one;
    with_twins.finds_twins = true;

    EXPECT_EQ(code.gradients(with_twins), code.gradients(one_by_one));
    EXPECT_FALSE(scheduler::schedule_program(code.program(with_twins), with_twins).twins.empty());
  }
}

TEST(TwinKernels, AnErrorNamesTheTwinsOwnTensors) {
  AnyMachine code([](const Graph& g) {
    const Tensor ids = g.constant(plain_shape({2}), std::vector<int32_t>{0, 3});
    const Tensor bad_ids = g.constant(plain_shape({2}), std::vector<int32_t>{0, 4});
    const auto look_up = [&](const std::string& table, const Tensor& rows) {
      const Tensor found = embedding(g.param(table, {.output = {4, 3}}), rows);
      g.loop(1, [&](const Tensor& /*counter*/) {
        const Index row = iterate(2);
        const Index column = iterate(3);
        g.state(table + ".sum", plain_shape({3})).value()(column) += found.value()(row, column);
      });
    };
    return g.code("lookups", [&] {
      look_up("first", ids);
      look_up("second", bad_ids);
    });
  });
  const scheduler::Options options{.finds_twins = true};
  EXPECT_FALSE(scheduler::schedule_program(code.program(options), options).twins.empty());
  EXPECT_THAT([&] { code.gradients(options); }, testing::ThrowsMessage<Error>(testing::HasSubstr("second")));
}

}  // namespace
}  // namespace graft::test
