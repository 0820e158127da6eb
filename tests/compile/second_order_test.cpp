// Steps whose loss holds a gradient. The passes meet attention, convolutions and loops there in forms that
// plain backprop never has.

#include "framework/tensor/check_gradients.h"
#include "framework/tensor/grad.h"
#include "models/layers/packing.h"
#include "models/layers/recurrent.h"
#include "ops/ops.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

Tensor with_penalty(const Tensor& loss, const Tensor& x) { return loss + sum(square(grad(loss, x))); }

Tensor penalised_transformer(const Graph& g) {
  constexpr int64_t samples = 2;
  constexpr int64_t length = 32;
  constexpr int64_t width = 16;
  constexpr int64_t words = 64;
  const auto project = [&](const Tensor& t, int64_t outputs) {
    return linear(t, random_param(g, plain_shape({outputs, width}))) / 4;
  };
  const Tensor x = random_param(g, plain_shape({samples, length, width}));
  const Tensor normal = layer_norm(x, random_param(g, plain_shape({width})), {});
  const auto heads = [&] { return swap_axes(unflatten(project(normal, width), 2, {2, inferred}), 1, 2); };
  const Tensor q = rope(heads());
  const Tensor k = rope(heads());
  const Tensor mixed = attention(q, k, heads(), {.causal = true});
  const Tensor h = x + dropout(gelu(reshape(swap_axes(mixed, 1, 2), x.shape())), 0.1, Mode::train);
  const Tensor labels = arange(g, plain_shape({samples, length}));
  return with_penalty(cross_entropy(project(h, words), labels, {.reduction = Reduction::sum}), x);
}

Tensor penalised_convolutions(const Graph& g) {
  const Tensor x = random_param(g, plain_shape({2, 8, 10, 10}));
  const Tensor first = conv2d(x, random_param(g, plain_shape({16, 8, 3, 3})), {}, {.padding = 1});
  const Tensor pooled = max_pool2d(silu(group_norm(first, 4, {}, {})));
  const Tensor second = conv2d(pooled, random_param(g, plain_shape({16, 16, 3, 3})) / 8, {}, {.stride = 2});
  return with_penalty(sum(tanh(second)), x);
}

Tensor penalised_lstm(const Graph& g) {
  const Tensor x = random_param(g, plain_shape({3, 5, 8}));
  const Tensor lengths = g.constant(plain_shape({3}), std::vector<int32_t>{5, 2, 4});
  return with_penalty(sum(square(Lstm(g.scope() / "lstm", 16)(x, lengths).outputs)), x);
}

Tensor penalised_packed_rows(const Graph& g) {
  const Packing packing(g.constant(plain_shape({2, 2}), std::vector<int32_t>{0, 1, 2, 3}),
                        g.constant(plain_shape({2, 3}), std::vector<int32_t>{0, 1, 2, 3, -1, -1}));
  const Tensor x = random_param(g, plain_shape({2, 3, 8}));
  const Tensor packed = packing.dropout(sin(packing.pack(x)), 0.25, Mode::train);
  return with_penalty(sum(cos(packing.unpack(packed))), x);
}

struct PenalisedLoss {
  const char* name;
  Tensor (*build)(const Graph&);
};
std::ostream& operator<<(std::ostream& out, const PenalisedLoss& loss) { return out << loss.name; }

class SecondOrder : public testing::TestWithParam<PenalisedLoss> {
 protected:
  // Each in a graph of its own, so that all draw the same numbers.
  static std::vector<std::vector<float>> gradients(const std::optional<scheduler::Options>& options) {
    return AnyMachine([](const Graph& g) { return grad_update(GetParam().build(g)); }).gradients(options);
  }
};
INSTANTIATE_TEST_SUITE_P(, SecondOrder,
                         testing::Values(PenalisedLoss{"transformer", penalised_transformer},
                                         PenalisedLoss{"convolutions", penalised_convolutions},
                                         PenalisedLoss{"lstm", penalised_lstm},
                                         PenalisedLoss{"packed_rows", penalised_packed_rows}));

TEST_P(SecondOrder, MatchesFiniteDifferences) {
  const Graph g({.seed = 1});
  const GradientCheck check = check_gradients(GetParam().build(g), {}, {.step = 1e-5, .max_elements = 1});
  EXPECT_TRUE(check.passed) << check.message;
}

TEST_P(SecondOrder, CompilesToWhatTheInterpreterComputesEvenWithLittleMemory) {
  const auto wanted = gradients(std::nullopt);
  scheduler::Options saving = AnyMachine::options(machine_with(3));
  saving.bytes_to_save = scheduler::all_it_can;
  for (const scheduler::Options& options : {AnyMachine::options(machine_with(2)), saving}) {
    const auto got = gradients(options);
    for (size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(agree(got[i], wanted[i])) << "gradient " << i;
  }
}

TEST_P(SecondOrder, StaysCloseInNarrowPrecisions) {
  const auto wanted = gradients(AnyMachine::options(machine_with(1)));
  for (const Precision precision : {Precision::bf16, Precision::int8}) {
    scheduler::Options options = AnyMachine::options(machine_with(1));
    options.precision = precision;
    options.machine.multiplies = {.bf16 = true, .int8 = true};
    options.bytes_to_save = scheduler::all_it_can;
    const auto got = gradients(options);
    for (size_t i = 0; i < wanted.size(); ++i) {
      double squared_error = 0;
      double squared_size = 0;
      for (size_t j = 0; j < wanted[i].size(); ++j) {
        squared_error += std::pow(got[i][j] - wanted[i][j], 2);
        squared_size += std::pow(wanted[i][j], 2);
      }
      EXPECT_LT(std::sqrt(squared_error / squared_size), 0.05) << "gradient " << i;
    }
  }
}

}  // namespace
}  // namespace graft::test
