// What the passes do in and around a scan's loops.
#include <algorithm>
#include <array>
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
  return trained_once(loss);
}

TEST(Scans, SequencesThatAreComputedRoundByRoundEqualTheInterpreter) {
  expect_compiled_equals_interpreter(40, random_scan_of_a_sum);
}

// Three carries of 3 x 3, which each round computes, multiplies, swaps, passes on or replaces.
class RandomRecurrence {
 public:
  RandomRecurrence(const Graph& g, Dice& dice)
      : graph_(g), weight_(random_param(g, plain_shape({side, side}))), is_reversed_(dice.one_in(2)) {
    const Tensor source = random_param(g, plain_shape({side, side, side}));
    const std::array layouts{"abc->abc", "abc->bac", "abc->cba", "abc->acb"};
    sequence_ = einsum(layouts.at(static_cast<size_t>(dice.below(4))), source) + weight_;
    for (size_t i = 0; i < carries; ++i) {
      initial_.push_back(dice.one_in(3) ? zeros(g, weight_.shape()) : random_param(g, weight_.shape()));
      rules_.push_back({.kind = dice.below(6), .from = static_cast<size_t>(dice.below(carries))});
    }
  }

  Tensor scanned_loss() const {
    const auto body = [&](const ScanStep& step) { return round(step.carries, step.slices[0]); };
    const ScanResult result = scan(initial_, {sequence_}, body, {.axis = 1, .reversed = is_reversed_});
    return sum(square(result.outputs[0])) + last_term(result.carries);
  }

  Tensor unrolled_loss() const {
    std::vector<Tensor> now = initial_;
    Tensor loss = zeros(graph_, Shape{});
    for (int64_t i = 0; i < side; ++i) {
      std::vector<float> one_hot(side);
      one_hot.at(static_cast<size_t>(is_reversed_ ? side - 1 - i : i)) = 1;
      const Tensor slice = einsum("atc,t->ac", sequence_, graph_.constant(plain_shape({side}), one_hot));
      const ScanResult result = round(now, slice);
      now = result.carries;
      loss = loss + sum(square(result.outputs[0]));
    }
    return loss + last_term(now);
  }

 private:
  static constexpr int64_t side = 3;
  static constexpr size_t carries = 3;
  struct Rule {
    int64_t kind = 0;
    size_t from = 0;
  };

  Tensor next_carry(int64_t kind, const Tensor& carry, const Tensor& slice) const {
    if (kind == 0) return carry;
    if (kind == 1) return slice;
    if (kind == 2) return weight_;
    if (kind == 3) return einsum("ab->ba", carry);
    const Tensor product = einsum("ab,bc->ac", carry, weight_);
    return kind == 4 ? product : tanh(product + slice);
  }

  ScanResult round(const std::vector<Tensor>& now, const Tensor& slice) const {
    ScanResult result;
    for (const Rule& rule : rules_) result.carries.push_back(next_carry(rule.kind, now[rule.from], slice));
    result.outputs = {sin(now[0] + slice) * result.carries[1]};
    return result;
  }

  // It uses every parameter, so that all have gradients.
  Tensor last_term(const std::vector<Tensor>& last) const {
    return sum(sin(last[0]) * last[2]) + sum(initial_[0] + initial_[1] + initial_[2]);
  }

  Graph graph_;
  Tensor weight_;
  bool is_reversed_;
  Tensor sequence_;
  std::vector<Tensor> initial_;
  std::vector<Rule> rules_;
};

// The interpreter runs the same relays as compiled code, so it cannot be their judge.
TEST(Scans, GradientsEqualThoseOfTheUnrolledRounds) {
  for (const uint64_t seed : seeds(20)) {
    Dice dice(seed);
    const RandomRecurrence recurrence(Graph({.seed = seed, .checked = true}), dice);
    const Outcome wanted = trained_once(recurrence.unrolled_loss());
    const Outcome got = trained_once(recurrence.scanned_loss());
    for (size_t i = 0; i < wanted.results.size(); ++i)
      ASSERT_TRUE(agree(got.results[i], wanted.results[i])) << "seed " << seed << ", result " << i;
  }
}

TEST(Scans, RecurrentLayersThatThreadsShareEqualTheInterpreter) {
  for (const uint64_t seed : seeds(2)) {
    const auto routines = expect_all_plans_equal_interpreter(seed, [&](const Graph& g, Dice& dice) {
      const int64_t batch = dice.between(60, 140);
      const int64_t width = dice.between(30, 50);
      const Tensor x = g.constant({.batch = {batch, 4}, .output = {3}}, dice.numbers(batch * 4 * 3));
      const Recurrence states = seed % 2 == 0 ? Lstm(g.scope(), width)(x) : Gru(g.scope(), width)(x);
      return trained_once(sum(square(states.outputs)));
    });
    const auto is_shared_round = [](const KernelInfo& each) { return each.calls > 1 && each.threads > 1; };
    EXPECT_TRUE(std::ranges::any_of(routines.back().simulate().kernels, is_shared_round));
  }
}

Outcome lstm_on_tokens(const Graph& g, Dice& dice) {
  const int64_t batch = dice.between(5, 9);
  const Tensor ids = g.state("ids", plain_shape({batch, 6}), {.type = ElementType::i32});
  std::ranges::generate(ids.integers(), [&] { return static_cast<int32_t>(dice.between(0, 2)); });
  const Tensor table = g.param("table", {.input = {8}, .output = {3}}, init::uniform(-1, 1));
  const Lstm lstm(g.scope() / "lstm", dice.between(15, 18));
  return trained_once(sum(square(lstm(embedding(table, ids)).outputs)));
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
