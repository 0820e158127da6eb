// Tensors of i64 in statements, and on their way to and from C++.
#include <limits>
#include <thread>

#include "tests/support/backends.h"

namespace graft::test {
namespace {

constexpr int64_t past_f64 = (int64_t{1} << 60) + 1;

class I64State : public OnEachBackend {
 protected:
  Tensor longs(const std::string& name, const Longs& values) const {
    const Tensor tensor = g.state(name, {.output = {values.size()}}, {.type = ElementType::i64});
    tensor.write_integers(values);
    return tensor;
  }
};
INSTANTIATE_ON_EACH_BACKEND(I64State);

TEST_P(I64State, IsFilledReadAndPrintedExactly) {
  const Tensor count = g.state("count", {}, {.type = ElementType::i64, .init = init::constant(past_f64)});
  EXPECT_EQ(count.integers64()[0], past_f64);
  EXPECT_THAT(to_string(count), testing::EndsWith("1152921504606846977"));
  count.fill(std::numeric_limits<int64_t>::max());
  EXPECT_EQ(count.read_integers(), Longs{std::numeric_limits<int64_t>::max()});
  int64_t start = past_f64;
  run([&] { count.value() += 2; }, {{count, start}});
  EXPECT_EQ(count.read_integers(), Longs{past_f64 + 2});

  EXPECT_REFUSED(count.fill(0x1p63), "holds 64-bit integers");
  EXPECT_REFUSED(count.integers(), "holds i64, not i32");
  EXPECT_REFUSED(g.symbol("small").write_integers(Longs{past_f64}), "holds 32-bit integers");
  EXPECT_REFUSED(g.scalar("float").read_integers(), "holds floats");
}

TEST_P(I64State, IsBoundAsInputAndOutput) {
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}}, ElementType::i64);
  const Tensor y =
      make_op({.name = "next", .operands = {x}, .type = ElementType::i64, .forward = [](const Slots& s) {
                 s.v = s.v1 + 1;
               }});
  Routine routine = g.compile(y);
  const Longs given{past_f64, -past_f64};
  routine.run({{x, given}});
  EXPECT_THAT(routine.to_string(y), testing::EndsWith("[1152921504606846978, -1152921504606846976]"));
  Longs got(2);
  routine.run({{x, given}, output_to(y, got)});
  EXPECT_EQ(got, (Longs{past_f64 + 1, 1 - past_f64}));
  EXPECT_REFUSED(routine.run({{x, Integers(2)}}), "takes i64, not i32");
  EXPECT_REFUSED(g.input("bytes", {}, ElementType::u8), "an input holds f32, i32, i64 or bool");
}

TEST_P(I64State, NumbersSizesAndPositionsStayWhole) {
  const Tensor out = longs("out", Longs(6));
  const Size n = Graph::size("n");
  const Index i = iterate(2);
  const auto statements = [&] {
    const Tensor three = g.local("three", {}, ElementType::i64);
    const Tensor large = g.local("large", {}, ElementType::i64);
    three.value() += 3;
    large.value() = past_f64;
    out.value()(0) = three.value() * 2'000'000'000;
    out.value()(1) = large.value() + 2;
    out.value()(2) = Expr(n) + 2;
    out.value()(3) = select(out.value()(0), -Expr(past_f64), 0);
    out.value()(4 + i) = position(i + past_f64);
  };
  run(statements, {{n, past_f64}});
  EXPECT_EQ(out.read_integers(),
            (Longs{6'000'000'000, past_f64 + 2, past_f64 + 2, -past_f64, past_f64, past_f64 + 1}));
}

TEST_P(I64State, EachAccumulatorIsExact) {
  const Tensor x = longs("x", {past_f64, past_f64, -7 * past_f64 - 6, 3, past_f64, 0});
  const Tensor one = g.scalar("one", 1);
  const Index i = iterate(6);
  run([&] {
    x.value()(0) -= 2;
    x.value()(1) *= -3;
    x.value()(2) /= 7;
    x.value()(3).raise_to(39);
    x.value()(4) += one;
    x.value()(5).reset() -= std::numeric_limits<int32_t>::min();
    x.value()(i) = x.value()(5 - i);
  });
  EXPECT_EQ(x.read_integers(), (Longs{int64_t{1} << 31, past_f64 + 1, 4'052'555'153'018'976'267, -past_f64,
                                      -3 * past_f64, past_f64 - 2}));
}

TEST_P(I64State, AFloatThatIsAccumulatedCostsNoDigits) {
  const Tensor x = longs("x", Longs(7, past_f64 + 2));
  run([&] {
    x.value()(0).max_with(g.scalar("lowest", -infinity));
    x.value()(1).min_with(1e30);
    x.value()(2) += 1.5;
    x.value()(3) -= 0.5;
    x.value()(4) *= 0.5;
    x.value()(5) /= 0.5;
    x.value()(6).max_with(NAN);
  });
  EXPECT_EQ(x.read_integers(), (Longs{past_f64 + 2, past_f64 + 2, past_f64 + 3, past_f64 + 1,
                                      past_f64 / 2 + 1, 2 * past_f64 + 4, 0}));
}

TEST_P(I64State, RandomNumbersAreThoseOfAnyStatement) {
  const Tensor ids = longs("ids", Longs(300, past_f64));
  const Tensor plain = g.state("plain", ids.shape());
  const Tensor beside_i64 = g.state("beside_i64", ids.shape());
  run([&] {
    const Expr noise = random_uniform(plain.value(), "noise");
    plain.value() = noise;
    beside_i64.value() = select(ids.value() == past_f64, noise, 0);
  });
  EXPECT_EQ(beside_i64.read(), plain.read());
  EXPECT_NE(plain.read()[0], plain.read()[1]);
}

TEST_P(I64State, ReplicasMergeExactly) {
  const auto replicas = local_replicas(2);
  Longs sums(2);
  const auto add_up = [&](size_t rank) {
    const Graph own({.threads = 1, .backend = GetParam(), .checked = true, .replicas = replicas[rank]});
    const Tensor count =
        own.state("count", {}, {.type = ElementType::i64, .init = init::constant(past_f64 + rank)});
    own.compile(own.code("merge", [&] { count.value().reset() += merge(count.value()); })).run();
    sums[rank] = count.integers64()[0];
  };
  std::jthread other(add_up, 1);
  add_up(0);
  other.join();
  EXPECT_EQ(sums, Longs(2, 2 * past_f64 + 1));
}

}  // namespace
}  // namespace graft::test
