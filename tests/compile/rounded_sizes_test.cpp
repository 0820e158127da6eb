// Routines that look rows up along a symbol run on padded plans, and must not show it.
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "framework/base/error.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

constexpr int64_t feature_count = 6;

struct RandomEdges {
  RandomEdges(Dice& dice, int64_t nodes, int64_t edges)
      : features(dice.numbers(nodes * feature_count)),
        ends(static_cast<size_t>(2 * edges)),
        classes(static_cast<size_t>(nodes)) {
    for (int32_t& node : ends) node = static_cast<int32_t>(dice.below(nodes));
    for (int32_t& each : classes) each = static_cast<int32_t>(dice.below(feature_count));
  }

  std::vector<float> features;
  std::vector<int32_t> ends;  // All senders, and then all receivers.
  std::vector<int32_t> classes;
};

struct Network {
  explicit Network(const GraphOptions& options = {.checked = true}) : g(options) {}

  std::vector<Binding> bound_to(const RandomEdges& batch) const {
    return {{x, batch.features}, {ends, batch.ends}, {classes, batch.classes}};
  }
  Tensor dense(const Tensor& t) const {
    return matmul(random_param(g, {.input = {t.size(1)}, .output = {feature_count}}), t) +
           random_param(g, plain_shape({feature_count}));
  }
  Tensor end(int which) const { return reshape(pick(ends, 0, which), Shape{.batch = {edges}}); }
  Tensor at_senders(const Tensor& t) const { return embedding(t, end(0)); }
  Tensor summed_at_receivers(const Tensor& messages) const {
    const Tensor receivers = broadcast_to(unsqueeze(end(1), 1), messages.shape());
    return scatter_add(zeros(g, x.shape()), 0, receivers, messages);
  }

  Graph g;
  Size nodes = Graph::size("nodes");
  Size edges = Graph::size("edges");
  Tensor x = g.input("x", {.batch = {nodes}, .output = {feature_count}});
  Tensor ends = g.labels("ends", {.batch = {2, edges}});
  Tensor classes = g.labels("classes", {.batch = {nodes}});
};

using NodeLayer = std::function<Tensor(const Network&, const Tensor&)>;

// Each lets the padding reach a real row in another way, unless it is masked.
std::vector<NodeLayer> node_layers() {
  const ReduceOptions over_rows{.axes = {0}};
  return {
      [](const Network& net, const Tensor& h) { return tanh(net.dense(h)); },
      [](const Network& net, const Tensor& h) {
        return h + 0.3 * net.summed_at_receivers(net.dense(net.at_senders(h)));
      },
      // In the padding, this is 0 / 0.
      [](const Network& net, const Tensor& h) { return net.dense(h * net.x / sqrt(net.x * net.x)); },
      [=](const Network&, const Tensor& h) { return h - mean(h, over_rows); },
      [=](const Network&, const Tensor& h) { return h + max(-2 - h * h, over_rows); },
      [=](const Network&, const Tensor& h) { return h * min(2 + h * h, over_rows); },
      [](const Network&, const Tensor& h) { return h + softmax(h, 0); },
      [](const Network&, const Tensor& h) { return dropout(h, 0.3, Mode::train); },
      [](const Network& net, const Tensor& h) { return net.dense(concat({h, layer_norm(net.x)})); },
      [=](const Network&, const Tensor& h) {
        return h * variance(h, {.axes = {0}}) - logsumexp(h, over_rows);
      },
      [](const Network& net, const Tensor& h) {
        const Scope scope = net.g.scope() / text("norm", net.g.parameters().size());
        const Shape channels = plain_shape({feature_count});
        const RunningStatistics running{.mean = scope.state("mean", channels),
                                        .variance = scope.state("variance", channels)};
        return batch_norm(net.dense(h) + net.x, {}, {}, running, Mode::train);
      },
      [](const Network& net, const Tensor& h) {
        return h + log(abs(net.x)) * sample_normal(net.g, h.shape());
      },
      [](const Network& net, const Tensor& h) { return h * mean(net.classes > 2) + 0.01 * sum(net.classes); },
      [](const Network& net, const Tensor& h) {
        const Tensor heads = reshape(net.dense(h), Sizes{net.nodes, 1, 3, 2});
        return reshape(attention(heads, heads, heads, {.causal = true}), h.shape());
      },
      [](const Network& net, const Tensor& h) {
        const Tensor signals = reshape(h / net.x * net.x, Sizes{net.nodes, 2, 3});
        return reshape(conv1d(signals, random_param(net.g, plain_shape({2, 2, 3})), {}, {.padding = 1}),
                       h.shape());
      },
      [](const Network& net, const Tensor& h) {
        return h + embedding(random_param(net.g, plain_shape({feature_count, feature_count})), net.classes);
      },
  };
}

bool is_padded(const Routine& routine) {
  return routine.code("flatten").find(".checked") != std::string::npos;
}

TEST(RoundedSizes, RandomNetworksEqualTheInterpreter) {
  const std::vector<int> thread_counts{1, 2, 3, 7, 16, 64};
  for (const uint64_t seed : seeds(node_layers().size())) {
    SCOPED_TRACE(text("seed ", seed));
    const auto run = [&](Backend backend) {
      Dice dice(seed);
      const Network net({.seed = seed,
                         .threads = thread_counts[seed % thread_counts.size()],
                         .backend = backend,
                         .checked = true});
      const std::vector<NodeLayer> layers = node_layers();
      Tensor h = layers[1](net, layers[0](net, net.x));
      h = layers[seed % layers.size()](net, h);
      for (int64_t i = 0; i < 2; ++i) h = dice.pick(layers)(net, h);
      const Tensor loss = seed % 2 == 0 ? cross_entropy(h, net.classes) : mse(h, net.x);
      Routine routine(net.g, grad_update(loss), {.keep = {h}, .round_sizes = true});

      std::vector<std::vector<float>> results;
      // Fewer rows follow more in one plan, so the padding holds what were real rows.
      const int64_t edges = dice.between(10, 200);
      for (const int64_t nodes : {31, 18}) {
        const RandomEdges batch(dice, nodes, edges + nodes / 8);
        routine.run(net.bound_to(batch));
        results.insert(results.end(), {routine.read(loss), routine.read(h), routine.read_grad(h)});
        for (const Tensor& parameter : net.g.parameters()) results.push_back(routine.read_grad(parameter));
      }
      EXPECT_EQ(is_padded(routine), backend != Backend::interpreter);
      return results;
    };
    const auto wanted = run(Backend::interpreter);
    const auto got = run(seed % 5 == 4 ? Backend::unfused : Backend::fused);
    for (size_t i = 0; i < wanted.size(); ++i) ASSERT_TRUE(agree(got[i], wanted[i])) << "result " << i;
  }
}

TEST(RoundedSizes, OnePlanServesNearbySizesWithTheSameBitsInAnyOrder) {
  const Network net;
  const Tensor loss = mean(net.dense(net.summed_at_receivers(net.dense(net.at_senders(net.x)))));
  Routine routine = net.g.compile({.round_sizes = true}, grad_update(loss));
  Dice dice(1);
  const RandomEdges batch(dice, 66, 130);
  routine.run(net.bound_to(batch));
  const std::vector<float> first = routine.read_grad(net.g.parameters().front());

  Routine other = routine.clone();
  RandomEdges larger(dice, 79, 159);
  larger.features.assign(larger.features.size(), std::numeric_limits<float>::quiet_NaN());
  other.run(net.bound_to(larger));
  EXPECT_TRUE(std::isnan(other.item(loss)));
  other.run(net.bound_to(batch));
  EXPECT_EQ(other.read_grad(net.g.parameters().front()), first);
  EXPECT_EQ(other.planned_sizes(), (std::vector<SizeValues>{{{"nodes", 66}, {"edges", 130}}}));
}

TEST(RoundedSizes, ByDefaultTheFirstSizesAreLeftAsTheyAre) {
  const Network net;
  const Tensor sent = net.at_senders(net.x);
  Routine routine = net.g.compile(sent);
  Dice dice(5);
  for (const int64_t nodes : {20, 20, 21, 22, 20}) {
    const RandomEdges batch(dice, nodes, 35);
    routine.run(net.bound_to(batch));
    EXPECT_EQ(is_padded(routine), nodes != 20);
    EXPECT_EQ(routine.read(sent).front(), batch.features[batch.ends.front() * feature_count]);
  }
  EXPECT_EQ(routine.planned_sizes().size(), 2);
}

// The edges round as the nodes do, or equal a fixed size, or are too few to be rounded.
TEST(RoundedSizes, SizesMayCoincide) {
  const auto run = [](Backend backend) {
    const Network net({.backend = backend, .checked = true});
    const Tensor loss = mse(net.summed_at_receivers(net.dense(net.at_senders(net.dense(net.x)))), net.x);
    Routine routine = net.g.compile({.round_sizes = true}, grad_update(loss));
    Dice dice(4);
    std::vector<float> results;
    for (const int64_t edges : {20, 31, 32, 48, int{feature_count}, 1, 0, 2}) {
      routine.run(net.bound_to(RandomEdges(dice, 20, edges)));
      // Without edges, no lookup is left to show it.
      EXPECT_EQ(is_padded(routine), backend != Backend::interpreter && edges > 0);
      results.push_back(routine.read(loss).front());
      results.push_back(routine.read_grad(net.g.parameters().front()).front());
    }
    return results;
  };
  EXPECT_TRUE(agree(run(Backend::fused), run(Backend::interpreter)));
}

TEST(RoundedSizes, InputsAndOutputsHaveTheirRealSizes) {
  const Network net;
  const Tensor sent = net.at_senders(net.x);
  Routine routine = net.g.compile({.round_sizes = true}, sent);
  Dice dice(2);
  const RandomEdges batch(dice, 20, 35);
  std::vector<float> output(35 * feature_count);
  std::vector<Binding> bindings = net.bound_to(batch);
  bindings.push_back(output_to(sent, output));
  routine.run(bindings);

  ASSERT_TRUE(is_padded(routine));
  EXPECT_EQ(output.back(), batch.features[(batch.ends[34] + 1) * feature_count - 1]);
  EXPECT_EQ(routine.read(sent), output);
  EXPECT_EQ(routine.dims(sent), (std::vector<int64_t>{35, feature_count}));
  EXPECT_THAT(routine.integers(net.ends), testing::ElementsAreArray(batch.ends));
}

TEST(RoundedSizes, AnIndexIntoThePaddingIsAnError) {
  const auto message = [](bool round_sizes, bool profiles = false) -> std::string {
    const Network net;
    const Tensor sent = net.at_senders(net.x);
    Routine routine(net.g, {}, {.keep = {sent}, .round_sizes = round_sizes});
    Dice dice(3);
    RandomEdges batch(dice, 20, 35);
    batch.ends[7] = 21;
    try {
      routine.prepare(net.bound_to(batch));
      if (profiles) routine.profile(net.bound_to(batch));
      routine.run(net.bound_to(batch));
    } catch (const Error& error) {
      EXPECT_EQ(is_padded(routine), round_sizes);
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(message(true), testing::HasSubstr("21"));
  EXPECT_EQ(message(true), message(false));
  EXPECT_EQ(message(true, /*profiles=*/true), message(false));
}

TEST(RoundedSizes, CostlyPaddingIsLeftOut) {
  const auto is_rounded = [](int64_t rows, int64_t width) {
    const Graph g;
    const Size n = Graph::size("n");
    Tensor h =
        embedding(g.input("table", {.batch = {n}, .output = {width}}), g.labels("ids", {.batch = {3}}));
    // However many small tensors there are beside the table.
    h = sum(h);
    for (int i = 0; i < 100; ++i) h = tanh(h);
    Routine routine = g.compile({.round_sizes = true}, h);
    routine.prepare({{n, rows}});
    return is_padded(routine);
  };
  EXPECT_TRUE(is_rounded(2, 300));
  EXPECT_TRUE(is_rounded(64, 10'000));
  EXPECT_FALSE(is_rounded(16, 10'000));
  EXPECT_FALSE(is_rounded(50'000, 300));
}

// These do more with the rows than to go along them, or have sizes that must not grow.
TEST(RoundedSizes, OtherCodeAndOtherSizesKeepTheirMeaning) {
  const std::vector<NodeLayer> layers{
      [](const Network&, const Tensor& h) { return flip(h, 0); },
      [](const Network&, const Tensor& h) { return cumsum(h, 0); },
      [](const Network&, const Tensor& h) { return concat({h, h}, 0); },
      [](const Network&, const Tensor& h) { return swap_axes(h, 0, 1); },
      [](const Network& net, const Tensor& h) {
        return sum(reshape(h, Sizes{feature_count, net.edges}), {.axes = {1}});
      },
      [](const Network&, const Tensor& h) { return einsum("ij,kj->ik", h, h); },
      [](const Network&, const Tensor& h) { return cast(argmax(-1 - h * h, 0), ElementType::f32); },
      [](const Network&, const Tensor& h) { return variance(h, {.axes = {0}}); },
      [](const Network& net, const Tensor& h) { return pick(h, 0, net.edges - 1); },
      [](const Network& net, const Tensor& h) { return h + net.x; },
  };
  for (size_t which = 0; which < layers.size(); ++which) {
    for (const int64_t size : {int64_t{1}, feature_count, int64_t{21}}) {
      const auto run = [&](Backend backend) {
        const Network net({.backend = backend, .checked = true});
        Dice dice(which);
        const RandomEdges batch(dice, size, size);
        const Tensor result = layers[which](net, net.at_senders(net.x));
        Routine routine(net.g, {}, {.keep = {result}, .round_sizes = true});
        routine.run(net.bound_to(batch));
        return routine.read(result);
      };
      EXPECT_TRUE(agree(run(Backend::fused), run(Backend::interpreter)))
          << "layer " << which << ", size " << size;
    }
  }
}

}  // namespace
}  // namespace graft::test
