// Tensors of bool, and the logical operators.
#include <array>
#include <cmath>

#include "ops/ops.h"
#include "tests/support/backends.h"
#include "tests/support/dice.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(Bools);

Tensor as_bool(const Tensor& t) { return cast(t, ElementType::boolean); }

TEST_P(Bools, AllButZeroStoresOne) {
  const Literal numbers{0, -0.0, 0.25, -3, 256, NAN};
  const Floats truths{0, 0, 1, 1, 1, 1};
  EXPECT_EQ(evaluate(as_bool(g.constant(numbers))), truths);
  EXPECT_EQ(evaluate(as_bool(g.constant({.output = {2}}, Longs{int64_t{1} << 32, 0}))), (Floats{1, 0}));

  const Tensor flags =
      g.state("flags", {.output = {6}}, {.type = ElementType::boolean, .init = init::values(numbers.values)});
  EXPECT_EQ(flags.read(), truths);
  EXPECT_EQ(flags.bytes().size(), 6);
  flags.fill(-0.5);
  EXPECT_EQ(flags.read(), Floats(6, 1));
  flags.write_integers(Longs{0, 256, -1, 0, 1, 0});
  EXPECT_THAT(to_string(flags), testing::EndsWith("[0, 1, 1, 0, 1, 0]"));
}

TEST_P(Bools, LogicBroadcasts) {
  const Tensor a = g.constant({{0}, {0.5}});
  const Tensor b = as_bool(g.constant({0, 1}));
  EXPECT_EQ(logical_and(a, b).type(), ElementType::boolean);
  EXPECT_EQ(evaluate(logical_and(a, b)), (Floats{0, 0, 0, 1}));
  EXPECT_EQ(evaluate(logical_or(a, b)), (Floats{0, 1, 1, 1}));
  EXPECT_EQ(evaluate(logical_xor(a, b)), (Floats{0, 1, 1, 0}));
  EXPECT_EQ(evaluate(logical_not(g.constant({0, 2, NAN}))), (Floats{1, 0, 0}));
}

TEST_P(Bools, AnyAndAllReduce) {
  const Tensor t = g.constant({{0, 0}, {0, -0.5}, {NAN, 2}});
  EXPECT_EQ(evaluate(any(t, {.axes = {1}})), (Floats{0, 1, 1}));
  EXPECT_EQ(evaluate(all(t, {.axes = {1}})), (Floats{0, 0, 1}));
  EXPECT_EQ(evaluate(any(t)), Floats{1});
  EXPECT_EQ(evaluate(all(t)), Floats{0});
  const Tensor nothing = zeros(g, {.output = {0}});
  EXPECT_EQ(evaluate(any(nothing)), Floats{0});
  EXPECT_EQ(evaluate(all(nothing)), Floats{1});
}

TEST_P(Bools, AreMasksAndCounts) {
  const Tensor x = param("x", {1, 2, 3, 4});
  const Tensor mask = as_bool(x > 1);
  EXPECT_EQ(evaluate(sum(mask)), Floats{3});
  EXPECT_EQ(evaluate(mean(mask)), Floats{0.75});
  EXPECT_EQ(evaluate(argmax(mask)), Floats{1});
  EXPECT_EQ(evaluate(argmin(flip(mask, 0))), Floats{3});
  g.compile(grad_update(sum(where(mask, x, 5 * x) + x * mask))).run();
  EXPECT_EQ(x.read_grad(), (Floats{5, 2, 2, 2}));

  const Tensor q = random_param("q", {.output = {1, 1, 64, 8}});
  const Tensor visible = tril(full(g, {.output = {64, 64}}, 1));
  EXPECT_THAT(evaluate(attention(q, q, q, {.mask = as_bool(visible)})),
              are_near(evaluate(attention(q, q, q, {.causal = true}))));
}

TEST_P(Bools, StayBoolsWhenTheyAreMoved) {
  const Tensor numbers = g.constant({{0, 1, 1}, {1, 0, 0}});
  const Tensor ids = g.constant({.output = {2, 2}}, Longs{1, 1, 0, 1});
  const auto moved = [&](const Tensor& t) {
    return std::vector{reshape(t, Sizes{3, 2}),
                       transpose(t),
                       broadcast_to(t, {.output = {2, 2, 3}}),
                       slice(t, 1, {.start = 1}),
                       pick(t, 0, 1),
                       concat({t, flip(t, 0)}),
                       stack({t, t}),
                       pad(t, {{.axis = 0, .before = 1}}, 1),
                       roll(t, 1, 1),
                       triu(t),
                       gather(t, 1, ids),
                       embedding(t, ids),
                       index_select(t, 1, pick(ids, 0, 1)),
                       scatter(t, 1, ids, 1),
                       scatter(t, 1, ids, slice(t, 1, {.stop = 2})),
                       sort(t).values,
                       where(flip(numbers, 1), t, flip(t, 0))};
  };
  const std::vector<Tensor> wanted = moved(numbers);
  const std::vector<Tensor> got = moved(as_bool(numbers));
  for (size_t i = 0; i < got.size(); ++i) {
    EXPECT_EQ(got[i].type(), ElementType::boolean) << got[i].name();
    EXPECT_EQ(evaluate(got[i]), evaluate(wanted[i])) << got[i].name();
  }
  EXPECT_EQ(concat({as_bool(numbers), cast(numbers, ElementType::i32)}).type(), ElementType::i32);
  EXPECT_EQ(where(numbers, as_bool(numbers), 2).type(), ElementType::i32);
}

TEST_P(Bools, AreBoundAsInputsAndOutputs) {
  constexpr size_t count = 75;  // Whole vectors and a tail.
  const Tensor in = g.input("in", {.output = {count}}, ElementType::boolean);
  const Tensor out = logical_not(in);
  std::array<bool, count> given{};
  std::array<bool, count> got{};
  Dice dice(1);
  for (bool& each : given) each = dice.one_in(2);
  g.compile(out).run({{in, given}, output_to(out, got)});
  for (size_t i = 0; i < count; ++i) EXPECT_NE(got.at(i), given.at(i)) << i;
  EXPECT_EQ(g.constant(in.shape(), given).read_integers(), Longs(given.begin(), given.end()));
}

TEST_P(Bools, AccumulateByOrAndByAnd) {
  const Tensor flags = g.state("flags", {.output = {4}}, {.type = ElementType::boolean});
  const Tensor numbers = g.constant({0.5, -0.5});
  const Tensor hits = g.scalar("hits");
  const Index i = iterate(2);
  run([&] {
    flags.value()(i).reset().min_with(position(i));
    flags.value()(0) += numbers.value()(i);
    flags.value()(3) *= 0;
    g.when(flags.value()(0), [&] { hits.value() += 1; });
    g.when(flags.value()(3), [&] { hits.value() += 10; });
  });
  EXPECT_EQ(flags.read(), (Floats{1, 1, 1, 0}));
  EXPECT_EQ(hits.item(), 1);
  run([&] { flags.value()(i).reset().max_with(position(i)); });
  EXPECT_EQ(flags.read(), (Floats{0, 1, 0, 0}));
  EXPECT_REFUSED(run([&] { flags.value() -= 1; }), "bools can only be set, or joined");
}

}  // namespace
}  // namespace graft::test
