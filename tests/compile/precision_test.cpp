// Products in bf16 and in int8: what they mean, and that every plan computes it.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "framework/base/elements.h"
#include "framework/ir/printer.h"
#include "framework/schedule/simulate.h"
#include "framework/tensor/function.h"
#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"
#include "tests/compile/quantised_cases.h"

namespace graft::test {
namespace {

using Gradients = std::vector<std::vector<float>>;

constexpr cpu::NarrowInstructions plain_cpu{};
constexpr cpu::NarrowInstructions narrow_cpu{.bf16 = true, .int8 = true};

scheduler::Options in_precision(Precision precision, cpu::NarrowInstructions multiplies, int threads = 1) {
  scheduler::Options options = AnyMachine::options(machine_with(threads));
  options.precision = precision;
  options.machine.multiplies = multiplies;
  return options;
}

scheduler::Options interpreted(scheduler::Options options) {
  options.is_interpreted = true;
  return options;
}

void expect_same_gradients(const Gradients& got, const Gradients& wanted) {
  ASSERT_EQ(got.size(), wanted.size());
  for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(agree(got[i], wanted[i])) << "gradient " << i;
}

// Its gradient is the value, whose own gradient is then made of sixteenths.
Tensor probe(const Tensor& value) { return sum(value * sixteenths(value.graph(), value.dims())); }

struct LayerSizes {
  int64_t rows = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
};

// Two frozen layers of one input, the first with an adapter. All that they quantise is made of sixteenths.
AnyMachine adapted_layers(LayerSizes sizes, const std::string& spec = "mk,nk->mn") {
  return AnyMachine([&](const Graph& g) {
    const auto [rows, inputs, outputs] = sizes;
    const auto dims = [&](char first, int64_t other) {
      return first == 'k' ? std::vector{inputs, other} : std::vector{other, inputs};
    };
    const Tensor x = relu(sixteenths(g, dims(spec[0], rows))) - 0.25;
    const auto layer = [&] { return einsum(spec, x, frozen_sixteenths(g, dims(spec[3], outputs))); };
    Tensor first = layer();
    if (spec == "mk,nk->mn") {
      const Tensor narrow = linear(x, sixteenths(g, {2, inputs}));
      first = first + linear(narrow, sixteenths(g, {outputs, 2}));
    }
    const Tensor loss = probe(first);
    return grad_update(loss + probe(layer()));
  });
}

// Rotates a row and rounds it, as ir/quantise.h says in words.
std::vector<double> plainly_quantised(std::span<const float> row, int levels) {
  std::vector<double> rotated((row.size() + 63) / 64 * 64);
  for (size_t i = 0; i < rotated.size(); ++i) {
    for (size_t j = i / 64 * 64; j < std::min(i / 64 * 64 + 64, row.size()); ++j)
      rotated[i] += (std::popcount(i & j & 63U) % 2 == 0 ? row[j] : -row[j]) / 8.0;
  }
  double largest = 0;
  for (const double value : rotated) largest = std::max(largest, std::abs(value));
  const float scale = static_cast<float>(largest) / static_cast<float>(levels);
  for (double& value : rotated) value = std::nearbyint(static_cast<float>(value) * (1 / scale)) * scale;
  return rotated;
}

TEST(Precision, TheInterpreterFollowsTheDefinitions) {
  constexpr int64_t rows = 48;
  constexpr int64_t depth = 67;
  constexpr int64_t columns = 64;
  Dice dice(1);
  std::vector<float> x = dice.numbers(rows * depth);
  const std::vector<float> w = dice.numbers(columns * depth);
  for (int64_t row = 0; row < rows; ++row) x[row * depth + 5] *= 30;  // A channel of outliers.
  AnyMachine model([&](const Graph& g) {
    const Tensor weight = g.param("w", OpenShape::exactly(plain_shape({columns, depth})), init::values(w));
    weight.freeze();
    return grad_update(probe(linear(g.constant(plain_shape({rows, depth}), x), weight)));
  });

  using Rounding = std::function<std::vector<double>(std::span<const float>)>;
  const auto product = [&](const Rounding& of_x, const Rounding& of_w) {
    std::vector<std::vector<double>> weights;
    for (int64_t n = 0; n < columns; ++n) weights.push_back(of_w(std::span(w).subspan(n * depth, depth)));
    std::vector<float> result;
    for (int64_t m = 0; m < rows; ++m) {
      const std::vector<double> row = of_x(std::span(x).subspan(m * depth, depth));
      for (const std::vector<double>& weight : weights)
        result.push_back(static_cast<float>(std::inner_product(row.begin(), row.end(), weight.begin(), 0.0)));
    }
    return result;
  };
  const Rounding in_bf16 = [](std::span<const float> row) {
    std::vector<double> rounded;
    for (const float value : row) rounded.push_back(as_stored(ElementType::bf16, value));
    return rounded;
  };
  const auto in_levels = [](int levels) {
    return Rounding([=](std::span<const float> row) { return plainly_quantised(row, levels); });
  };
  const auto meaning = [&](Precision precision, cpu::NarrowInstructions multiplies) {
    return model.gradients(interpreted(in_precision(precision, multiplies))).front();
  };

  const std::vector<float> exact = meaning(Precision::bf16, plain_cpu);
  EXPECT_EQ(exact, meaning(Precision::f32, narrow_cpu));
  const auto expect_meaning = [&](const std::vector<float>& got, const std::vector<float>& wanted,
                                  double error) {
    EXPECT_TRUE(agree(got, wanted));
    EXPECT_THAT(relative_error(got, exact), testing::AllOf(testing::Gt(error / 4), testing::Lt(error)));
  };
  expect_meaning(meaning(Precision::bf16, narrow_cpu), product(in_bf16, in_bf16), 0.004);
  expect_meaning(meaning(Precision::int8, narrow_cpu), product(in_levels(127), in_levels(127)), 0.012);
  expect_meaning(meaning(Precision::int8, plain_cpu), product(in_levels(90), in_levels(90)), 0.017);
}

TEST(Precision, Int8EqualsTheInterpreterWhicheverWayItsMatricesLie) {
  bool is_narrow_cpu = false;
  for (const char* spec : {"mk,nk->mn", "km,kn->mn", "mk,nk->nm"}) {
    SCOPED_TRACE(spec);
    is_narrow_cpu = !is_narrow_cpu;
    AnyMachine model = adapted_layers({.rows = 5, .inputs = 64, .outputs = 65}, spec);
    scheduler::Options options = in_precision(Precision::int8, is_narrow_cpu ? narrow_cpu : plain_cpu);
    const Gradients wanted = model.gradients(interpreted(options));
    expect_same_gradients(model.gradients(options), wanted);
    // x once, the two gradients, and each weight in both directions.
    EXPECT_EQ(count_stages(model.plan(options), "quantise"), 7);

    options.most_rows_for_kept_weights = 5;
    expect_same_gradients(model.gradients(options), wanted);
    EXPECT_EQ(count_stages(model.plan(options), "quantise"), 3);
    options.fuse = false;
    expect_same_gradients(model.gradients(options), wanted);
  }
}

TEST(Precision, Bf16EqualsTheInterpreter) {
  AnyMachine model([](const Graph& g) {
    const Tensor x = random_param(g, plain_shape({49, 53}));
    return grad_update(probe(linear(x, random_param(g, plain_shape({51, 53})))));
  });
  const Gradients wanted = model.gradients(interpreted(in_precision(Precision::bf16, narrow_cpu)));
  EXPECT_FALSE(agree(wanted.front(), model.gradients(std::nullopt).front()));
  for (const int threads : {1, 3, 64}) {
    // Without frozen weights, int8 is the same.
    for (const Precision precision : {Precision::bf16, Precision::int8})
      expect_same_gradients(model.gradients(in_precision(precision, narrow_cpu, threads)), wanted);
  }
}

TEST(Precision, PlansForManyThreadsEqualThatForOne) {
  for (const LayerSizes sizes : {LayerSizes{.rows = 301, .inputs = 130, .outputs = 97},
                                 LayerSizes{.rows = 1, .inputs = 700, .outputs = 523}}) {
    for (const char* spec : {"mk,nk->mn", "km,kn->nm"}) {
      AnyMachine model = adapted_layers(sizes, spec);
      const cpu::NarrowInstructions multiplies = spec[0] == 'm' ? plain_cpu : narrow_cpu;
      const Gradients wanted = model.gradients(in_precision(Precision::int8, multiplies));
      for (const int threads : many_threads) {
        SCOPED_TRACE(text(sizes.rows, " rows of ", spec, " on ", threads, " threads"));
        scheduler::Options options = in_precision(Precision::int8, multiplies, threads);
        options.most_rows_for_kept_weights = threads % 2 == 0 ? 0 : 512;
        expect_same_gradients(model.gradients(options), wanted);
      }
    }
  }
}

TEST(Precision, AnActivationsBytesStayInItsSliceAndAWeightsComeJustBefore) {
  AnyMachine model([](const Graph& g) {
    Tensor x = sixteenths(g, {1024, 64});
    for (int layer = 0; layer < 2; ++layer) {
      const Tensor y = linear(tanh(x), frozen_sixteenths(g, {64, 64}));
      x = y - mean(y);
    }
    return grad_update(probe(stop_gradient(x)));
  });
  const Plan plan = model.plan(in_precision(Precision::int8, narrow_cpu, 2));
  EXPECT_EQ(count_stages(plan, "quantise"), 4);
  // Only the first weight has no kernel to go beside.
  ASSERT_EQ(plan.kernels.size(), model.plan(machine_with(2)).kernels.size() + 1) << to_string(plan);
  const auto is_quantised = [](const std::string& name) { return name.ends_with(".int8"); };
  for (size_t i = 0; i + 1 < plan.kernels.size(); ++i) {
    const int64_t next_products = count_stages({.kernels = {plan.kernels[i + 1]}}, "matmul");
    EXPECT_EQ(std::ranges::count_if(plan.kernels[i].stores, is_quantised), next_products) << "kernel " << i;
  }
}

// The stage sums in another order than the interpreter. So where an operand is not made of sixteenths, one of
// its elements may be a level apart. That is far less than the error of rounding them all.
void expect_follows_interpreter(AnyMachine& model, const scheduler::Options& options) {
  const std::vector<float> wanted = model.gradients(interpreted(options)).front();
  const double of_rounding =
      relative_error(model.gradients(AnyMachine::options(options.machine)).front(), wanted);
  EXPECT_LT(of_rounding, 0.05);
  EXPECT_LT(relative_error(model.gradients(options).front(), wanted), of_rounding / 10);
}

TEST(Precision, AScansWeightIsQuantisedOutsideItsLoop) {
  AnyMachine model([](const Graph& g) {
    const Tensor sequence = sixteenths(g, {5, 3, 64});
    const Tensor weight = frozen_sixteenths(g, {64, 64});
    const auto body = [&](const ScanStep& step) {
      const Tensor next = tanh(linear(step.carries[0], weight) / 8.0 + step.slices[0]);
      return ScanResult{.carries = {next}, .outputs = {next}};
    };
    return grad_update(probe(scan({zeros(g, plain_shape({3, 64}))}, {sequence}, body).outputs[0]));
  });
  const scheduler::Options options = in_precision(Precision::int8, narrow_cpu);
  expect_follows_interpreter(model, options);
  const Plan plan = scheduler::simulate(model.lowered(), options);
  int64_t quantisations = 0;
  for (const KernelInfo& kernel : plan.kernels)
    quantisations += kernel.calls * count_stages({.kernels = {kernel}}, "quantise");
  EXPECT_EQ(quantisations, 2 * (1 + 5));
}

TEST(Precision, ChunksOfLogitsShareATiedHead) {
  AnyMachine model([](const Graph& g) {
    const Tensor table = frozen_sixteenths(g, {390, 64});
    std::vector<int32_t> ids(11);
    std::iota(ids.begin(), ids.end(), 200);
    const Tensor labels = g.constant(plain_shape({11}), ids);
    const Tensor states = embedding(table, labels) / 16.0 + sixteenths(g, {11, 64}) / 4.0;
    return grad_update(cross_entropy(linear(states, table), labels));
  });
  scheduler::Options options = in_precision(Precision::int8, plain_cpu);
  options.chunks = {.fewest_columns = 32, .rows = 4, .elements = 0};
  ASSERT_TRUE(ir::contains<ir::Loop>(model.program(options).code));
  expect_follows_interpreter(model, options);
  const std::string plan = to_string(model.plan(options));
  EXPECT_THAT(plan, testing::ContainsRegex("p0.int8\\[416,68\\]"));
  EXPECT_EQ(plan.find("p0.int8[416,68]"), plan.rfind("p0.int8[416,68]")) << plan;
}

TEST(Precision, TheManySmallGradientsOfAVocabularyAreNotLost) {
  constexpr int64_t vocabulary = 25000;
  AnyMachine model([](const Graph& g) {
    // Real embeddings too have a large part in common, which cancels in the gradient.
    const Shape shape = plain_shape({vocabulary, 64});
    const Tensor table = g.param("table", OpenShape::exactly(shape), init::uniform(0, 0.25));
    table.freeze();
    const Tensor labels = g.constant(plain_shape({2}), std::vector<int32_t>{3, vocabulary - 1});
    return grad_update(cross_entropy(linear(sixteenths(g, {2, 64}), table), labels));
  });
  const scheduler::Options options = in_precision(Precision::int8, plain_cpu);
  const std::vector<float> exact = model.gradients(in_precision(Precision::f32, plain_cpu)).front();
  EXPECT_LT(relative_error(model.gradients(options).front(), exact), 0.002);
  EXPECT_EQ(count_stages(model.plan(options), "quantise"), 2);
}

TEST(Precision, AFunctionFindsTheWeightThatItCapturesQuantised) {
  AnyMachine model([](const Graph& g) {
    const Tensor x = sixteenths(g, {3, 64});
    const Tensor weight = frozen_sixteenths(g, {64, 64});
    return g.code("twice", [&] {
      const Function layer = g.function("layer", {x, x});
      layer.define([&](const Parameters& p) {
        const Index m = iterate(3);
        const Index n = iterate(64);
        const Index k = iterate(64);
        p[0](m, n) += p[1](m, k) * weight.value()(n, k);
      });
      const Tensor y = g.local("y", x.shape());
      y.value() = 0;
      layer(y, x);
      layer(y, x);
      x.grad() = y.value();
    });
  });
  scheduler::Options options = in_precision(Precision::int8, narrow_cpu);
  expect_follows_interpreter(model, options);
  options.most_rows_for_kept_weights = 1;
  expect_follows_interpreter(model, options);
  EXPECT_EQ(count_stages(model.plan(options), "quantise"), 1);
}

TEST(Precision, RecomputedProductsQuantiseTheirOperandsAgain) {
  AnyMachine model([](const Graph& g) {
    Tensor x = sixteenths(g, {90, 64});
    for (int layer = 0; layer < 8; ++layer) {
      const Tensor hidden = tanh(linear(x, frozen_sixteenths(g, {128, 64})) / 8.0);
      x = x + tanh(linear(hidden, frozen_sixteenths(g, {64, 128})) / 8.0);
    }
    return grad_update(probe(x));
  });
  scheduler::Options options = in_precision(Precision::int8, narrow_cpu, 3);
  const Gradients wanted = model.gradients(options);
  const Plan usual = model.plan(options);
  options.bytes_to_save = scheduler::all_it_can;
  expect_same_gradients(model.gradients(options), wanted);
  EXPECT_THAT(model.code(options), testing::HasSubstr(".int8.again"));
  EXPECT_LT(model.plan(options).arena_bytes, usual.arena_bytes);
}

}  // namespace
}  // namespace graft::test
