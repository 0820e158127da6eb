// What the passes do in and around a scan's loops.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "framework/tensor/scan.h"
#include "models/layers/recurrent.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

Outcome with_all_gradients(const Graph& g, const Tensor& loss) {
  Outcome outcome{g.compile(grad_update(loss))};
  outcome.routine.run();
  outcome.results = {outcome.routine.read(loss)};
  for (const Tensor& each : g.parameters()) outcome.results.push_back(each.read_grad());
  return outcome;
}

// Equal sizes are likely, so that the wrong axis could be taken for that of the rounds.
Outcome random_scan_of_a_sum(const Graph& g, Dice& dice) {
  const std::vector<int64_t> dims{dice.between(1, 4), dice.between(1, 4), dice.between(1, 4)};
  const auto axis = static_cast<int>(dice.between(0, 2));
  Tensor sequence = random_param(g, plain_shape(dims)) + random_param(g, plain_shape({dims[2]}));
  if (dice.between(0, 1) == 0) sequence = 2 * sequence;
  const Tensor initial = random_param(g, sequence.shape().replaced(axis, {}));
  const auto body = [](const ScanStep& step) {
    const Tensor next = tanh(step.carries[0] + step.slices[0]);
    return ScanResult{.carries = {step.carries[1] * next, next}, .outputs = {next}};
  };
  const bool is_reversed = dice.between(0, 1) == 0;
  const ScanResult result =
      scan({initial, initial}, {sequence}, body, {.axis = axis, .reversed = is_reversed});
  Tensor loss = sum(square(result.outputs[0])) + sum(result.carries[0]);
  if (dice.between(0, 3) == 0) loss = loss + sum(square(sequence));
  return with_all_gradients(g, loss);
}

TEST(Scans, SequencesThatAreComputedRoundByRoundEqualTheInterpreter) {
  expect_compiled_equals_interpreter(40, random_scan_of_a_sum);
}

Outcome lstm_on_tokens(const Graph& g, Dice& dice) {
  const int64_t batch = dice.between(5, 9);
  const Tensor ids = g.state("ids", plain_shape({batch, 6}), {.type = ElementType::i32});
  std::ranges::generate(ids.integers(), [&] { return static_cast<int32_t>(dice.between(0, 2)); });
  const Tensor table = g.param("table", {.input = {8}, .output = {3}}, init::uniform(-1, 1));
  const Lstm lstm(g.scope() / "lstm", dice.between(15, 18));
  return with_all_gradients(g, sum(square(lstm(embedding(table, ids)).outputs)));
}

TEST(Scans, AnLstmStoresNoProjectedInputsAndRunsFewLoopsInEachRound) {
  expect_compiled_equals_interpreter(5, lstm_on_tokens);
  Dice dice(1);
  const Plan plan = lstm_on_tokens(Graph({.threads = 1}), dice).routine.simulate();
  EXPECT_FALSE(plan.stores("lstm.from_input"));
  std::vector<std::string> kinds;
  for (const KernelInfo& kernel : plan.kernels) {
    for (const StageInfo& stage : kernel.stages) {
      if (kernel.calls > 1) kinds.push_back(stage.kind);
    }
  }
  EXPECT_LE(std::ranges::count(kinds, "fused"), 3) << to_string(plan);
}

// Each statement reads one window of a node and writes another. They may be the same, overlap, or lie apart.
Outcome random_shifted_windows(const Graph& g, Dice& dice) {
  const int64_t width = dice.between(1, 20);
  const Tensor x = g.param("x", OpenShape::exactly(plain_shape({3, 4 * width})), init::uniform(-1, 1));
  const Tensor t = g.state("t", plain_shape({3, width}));
  const auto window = [&] {
    const Indices at = iterate(t.sizes());
    const int64_t start = dice.between(0, 5) == 0 ? dice.between(0, 3 * width) : dice.between(0, 3) * width;
    return std::pair(t.value()(at[0], at[1]), x.value()(at[0], at[1] + start));
  };
  Outcome outcome{g.compile(g.code("windows", [&] {
    for (int i = 0; i < 4; ++i) {
      const auto [kept, source] = window();
      kept += source;
      const auto [read, target] = window();
      target = 0.5 * read + 1;
    }
  }))};
  outcome.routine.run();
  outcome.results = {x.read(), t.read()};
  return outcome;
}

TEST(Scans, PartsOfOneNodeShareALoopOnlyIfTheyLieApart) {
  expect_compiled_equals_interpreter(60, random_shifted_windows);
}

}  // namespace
}  // namespace graft::test
