// Loops whose vectors do not lie in one piece: strided or reversed columns, and ids for columns or for short
// rows.
#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "framework/base/error.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

bool has_stage_on_tiles(const Routine& routine) {
  return std::ranges::count(routine.plan().stages(), "tiles", &StageInfo::implementation) > 0;
}

bool has_only_tiles() {
  const Graph g;
  return has_stage_on_tiles(g.compile(exp(random_param(g, plain_shape({64})))));
}

// Writes statements over [rows, taps, columns], each of whose accesses goes through a cube in a way of its
// own.
class LaneWriter {
 public:
  LaneWriter(const Graph& g, Dice& dice)
      : g_(g),
        dice_(dice),
        rows_(dice.pick<int64_t>({1, 2, 5, 40})),
        taps_(dice.pick<int64_t>({1, 3, 4})),
        columns_(dice.between(1, 70)),
        cube_(plain_shape({rows_, taps_, 3 * columns_})),
        row_(iterate(rows_)),
        tap_(iterate(taps_)),
        column_(iterate(columns_)) {}

  void statement() {
    // Some have more streams than there are registers for cursors.
    Expr value = random_param(g_, cube_).value()(row_, tap_, column_);
    for (int64_t loads = dice_.pick<int64_t>({1, 2, 7}); loads > 0; --loads)
      value = value + tanh(source().at(element()));

    const int64_t kind = dice_.below(5);
    const ElementType type = kind == 0 ? ElementType::i32 : ElementType::f32;
    const Place target =
        results.emplace_back(g_.state(text("result", results.size()), cube_, {.type = type})).value();
    if (kind == 0) target.at(element()).max_with(ids(9) - position(column_));
    if (kind == 1) target(row_, tap_, strided_column()) = value;
    if (kind == 2) target.at(element()) += value;
    if (kind == 3) target.at(element()).max_with(value);
    if (kind == 4) target.at(element()).min_with(value);
  }

  std::vector<Tensor> results;

 private:
  Place source() {
    const StateOptions options{.type = dice_.one_in(8) ? ElementType::bf16 : ElementType::f32,
                               .init = init::uniform(-1, 1)};
    return g_.state(text("source", g_.stored().size()), cube_, options).value();
  }

  // They change with some of the iterators, which lie in either order.
  Place ids(int64_t below) {
    Indices at{dice_.one_in(2) ? row_ : Index(0), dice_.one_in(2) ? tap_ : Index(0),
               dice_.one_in(3) ? Index(0) : column_};
    std::vector<int64_t> dims{rows_, taps_, columns_};
    if (dice_.one_in(4)) {
      std::ranges::reverse(at);
      std::ranges::reverse(dims);
    }
    std::vector<int32_t> values(rows_ * taps_ * columns_);
    // Some creep along, so that a vector's ids are often within a vector's length of each other.
    const int64_t longest_step = dice_.pick<int64_t>({1, 2, below});
    int64_t last = 0;
    for (int32_t& id : values) {
      last = (last + dice_.between(0, longest_step)) % below;
      id = static_cast<int32_t>(last);
    }
    return g_.constant(plain_shape(dims), values).value().at(at);
  }

  Index strided_column() {
    const auto step = dice_.pick<int64_t>({-2, -1, 1, 2, 3});
    return step * column_ + Index(step < 0 ? 2 * columns_ : 0);
  }

  Indices element() {
    Indices at{row_, dice_.one_in(3) ? Index(0) : tap_, strided_column()};
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (dice_.one_in(4)) at[axis] = lookup(ids(cube_.dims()[axis]));
    }
    return at;
  }

  Graph g_;
  Dice& dice_;
  int64_t rows_;
  int64_t taps_;
  int64_t columns_;
  Shape cube_;
  Index row_;
  Index tap_;
  Index column_;
};

TEST(ScatteredLanes, RandomStatementsEqualTheInterpreter) {
  expect_compiled_equals_interpreter(80, [](const Graph& g, Dice& dice) {
    LaneWriter writer(g, dice);
    Outcome outcome{g.compile(g.code("lanes", [&] {
      for (int i = 0; i < 4; ++i) writer.statement();
    }))};
    outcome.routine.run();
    for (const Tensor& result : writer.results) outcome.results.push_back(result.read());
    return outcome;
  });
}

TEST(ScatteredLanes, RunAsMachineCode) {
  const Graph g;
  const Tensor x = random_param(g, plain_shape({20, 100}));
  const Tensor ids = g.constant(x.shape(), std::vector<int32_t>(2000, 1));
  for (const Tensor& y : {gather(x, 1, ids), scatter(x, 1, ids, x), flip(x, 1), slice(x, 1, {.step = 2}),
                          log(x), embedding(random_param(g, plain_shape({2, 3})), ids)})
    EXPECT_EQ(has_stage_on_tiles(g.compile(y)), has_only_tiles()) << y.name();
}

TEST(ScatteredLanes, PermutedCopiesAreExact) {
  int64_t transposes = 0;
  for (const uint64_t seed : seeds(30)) {
    Dice dice(seed);
    const Shape shape =
        plain_shape({dice.pick<int64_t>({1, 3, 9}), dice.between(7, 140), dice.pick<int64_t>({8, 13, 70})});
    std::vector<int> order{0, 1, 2};
    dice.shuffle(order);
    // As floats, some of these are NaN and some are denormal.
    std::vector<int32_t> values(shape.elements().number());
    std::iota(values.begin(), values.end(), -100);
    const auto permuted = [&](Backend backend) {
      const Graph g({.threads = 1 + static_cast<int>(seed % 3), .backend = backend, .checked = true});
      const Tensor y = permute(g.constant(shape, values), order);
      Routine routine = g.compile(y);
      routine.run();
      if (backend == Backend::fused)
        transposes += std::ranges::count(routine.plan().stages(), "transpose", &StageInfo::implementation);
      return std::vector<int32_t>(routine.integers(y).begin(), routine.integers(y).end());
    };
    EXPECT_EQ(permuted(Backend::fused), permuted(Backend::interpreter)) << "seed " << seed;
  }
  EXPECT_GT(transposes, 5);
}

TEST(ScatteredLanes, ABadIdIsNamedInAnyLane) {
  constexpr int32_t count = 37;
  const Graph g;
  const Tensor x = g.param("x", OpenShape::exactly(plain_shape({count})), init::constant(1));
  const Tensor ids = g.labels("ids", x.shape());
  const Tensor table = random_param(g, plain_shape({count, 3}));
  for (const Tensor& y : {gather(x, 0, ids), scatter_add(x, 0, ids, x), embedding(table, ids)}) {
    Routine compiled = g.compile(y);
    Routine interpreted = g.compile({.backend = Backend::interpreter}, y);
    for (int32_t lane = 0; lane < count; ++lane) {
      std::vector<int32_t> values(count, count - 1);
      values[lane] = lane % 2 == 0 ? count : -1;
      const auto message_of = [&](Routine& routine) {
        try {
          routine.run({{ids, values}});
        } catch (const Error& error) {
          return std::string(error.what());
        }
        return std::string();
      };
      EXPECT_THAT(message_of(compiled), testing::HasSubstr("out of range"));
      EXPECT_EQ(message_of(compiled), message_of(interpreted));
    }
  }
}

}  // namespace
}  // namespace graft::test
