// Tensors of bf16, f16, i8 and u8. RandomPrograms reads them too.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "framework/base/elements.h"
#include "ops/ops.h"
#include "tests/compile/oracle.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

const std::vector narrow_types{ElementType::bf16, ElementType::f16, ElementType::i8, ElementType::u8};

Tensor narrow_state(const Graph& g, const std::vector<int64_t>& dims, ElementType type, Dice& dice) {
  return g.state(text("state", dice.below(1 << 30)), plain_shape(dims),
                 {.type = type, .init = init::uniform(-1, 1)});
}

// Padding sends the statement to the tile interpreter.
void copy_rows(const Tensor& to, const Tensor& from, int64_t padding) {
  const Graph g = to.graph();
  const Index i = iterate(to.size(0));
  const Index j = iterate(from.size(1) + padding);
  g.compile(g.code("copy", [&] { to.value()(i, j) = from.value()(i, j); })).run();
}

TEST(NarrowTypes, EveryBitPatternIsLoadedAsItsNumber) {
  for (const ElementType type : narrow_types) {
    for (const int64_t padding : {0, 1}) {
      const Graph g({.threads = 1, .checked = true});
      const Tensor narrow = g.state("narrow", plain_shape({1, 65538}), {.type = type});
      const Tensor wide = g.state("wide", narrow.shape());
      const std::span patterns(reinterpret_cast<uint16_t*>(narrow.bytes().data()), narrow.bytes().size() / 2);
      std::iota(patterns.begin(), patterns.end(), uint16_t{77});
      copy_rows(wide, narrow, padding);
      const auto are_same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
      EXPECT_TRUE(std::ranges::equal(wide.read(), narrow.read(), are_same))
          << to_string(type) << ' ' << padding;
    }
  }
}

// The ties between neighbours of bf16 and of f16, and the floats next to those, for every exponent.
std::vector<float> numbers_around_ties() {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  std::vector<float> numbers{infinity, -infinity, std::nanf(""), 65519, 65520, 127.5, -128.5, 255.5};
  for (uint32_t exponent = 0; exponent < 255; ++exponent) {
    for (const uint32_t tie : {0x1000U, 0x3000U, 0x8000U, 0x18000U, 0x400000U, 0x7FF000U, 0x7F8000U}) {
      for (const uint32_t fraction : {tie - 1, tie, tie + 1}) {
        const auto number = std::bit_cast<float>(exponent << 23U | fraction);
        numbers.insert(numbers.end(), {number, -number});
      }
    }
  }
  return numbers;
}

TEST(NarrowTypes, AStoreGivesTheBitsOfTheDefinitionAndLeavesItsNeighbours) {
  const std::vector<float> numbers = numbers_around_ties();
  for (const ElementType type : narrow_types) {
    for (const auto& [columns, padding] : {std::pair{1, 0}, {7, 0}, {45, 0}, {45, 1}}) {
      const int64_t rows = std::ssize(numbers) / columns;
      const Graph g({.threads = 1, .checked = true});
      const Tensor narrow = g.state("narrow", plain_shape({rows, columns + 2}), {.type = type});
      narrow.fill(3);
      const auto used = std::span(numbers).first(static_cast<size_t>(rows * columns));
      copy_rows(narrow, g.constant(plain_shape({rows, columns}), used), padding);

      std::vector<float> with_neighbours(static_cast<size_t>(rows * (columns + 2)), 3);
      for (size_t i = 0; i < used.size(); ++i) with_neighbours[i + i / columns * 2] = used[i];
      std::vector<std::byte> wanted(narrow.bytes().size());
      write_elements<float>(type, wanted.data(), with_neighbours);
      EXPECT_TRUE(std::ranges::equal(narrow.bytes(), wanted))
          << to_string(type) << ' ' << columns << ' ' << padding;
    }
  }
}

// Writes statements over tensors of all types. Their numbers are small multiples of 1/4, so that arithmetic
// is exact in any order, and only stores round.
class ExactWriter {
 public:
  ExactWriter(const Graph& g, Dice& dice)
      : g_(g), dice_(dice), rows_(dice.pick<int64_t>({1, 2, 5, 24})), columns_(dice.between(1, 70)) {
    std::vector<ElementType> types = narrow_types;
    types.insert(types.end(), {ElementType::f32, ElementType::i32});
    for (const ElementType type : types) {
      matrices.push_back(
          g.state(text("matrix", matrices.size()), plain_shape({rows_, columns_}), {.type = type}));
      std::vector<float> values = dice.numbers(rows_ * columns_);
      for (float& value : values) value = std::round(400 * value) / 4;
      write_elements<float>(type, matrices.back().bytes().data(), values);
    }
    ids_ = g.state("ids", plain_shape({rows_}),
                   {.type = ElementType::u8, .init = init::uniform(0, static_cast<double>(rows_) - 0.01)});
  }

  void statement() {
    const Index i = iterate(rows_);
    const Index j = iterate(columns_);
    const Expr a = element(i, j);
    const Expr value = dice_.one_in(4) ? a : dice_.one_in(2) ? 3 * a : a - element(i, j);
    const Place target = dice_.pick(matrices).value();
    switch (dice_.below(6)) {
      case 0:
        target(i, j) = value;
        break;
      case 1:
        target.viewed({columns_, rows_})(j, i) = value;
        break;
      case 2:
        g_.loop(2, [&](const Tensor& /*counter*/) { target(i, j) += value; });
        break;
      case 3: {
        // A value that is handed on in a narrow local is rounded on its way.
        const Place local = g_.local("local", matrices[0].shape(), dice_.pick(narrow_types)).value();
        local(i, j) = value;
        target(i, j) -= local(i, j);
        break;
      }
      default:
        reduce(dice_.pick<Place>({target(i, 0), target(0, j), target(lookup(ids_.value()(i)), j)}), value);
    }
  }

  std::vector<Tensor> matrices;

 private:
  Expr element(const Index& i, const Index& j) {
    const Place m = dice_.pick(matrices).value();
    const Expr read = dice_.pick<Expr>({m(i, j), m(i, j), m(i, 0), m(0, j), m(0, 0), m(i, columns_ - 1 - j),
                                        m(i, j + 1), m(lookup(ids_.value()(i)), j),
                                        m.viewed({columns_, rows_})(j, lookup(ids_.value()(i)))});
    return min(max(read, -100), 100);
  }

  void reduce(const Place& place, const Expr& value) {
    const Target target = dice_.one_in(3) ? place.reset() : static_cast<const Target&>(place);
    if (dice_.one_in(3)) {
      target.max_with(value);
    } else {
      target += value;
    }
  }

  const Graph& g_;
  Dice& dice_;
  int64_t rows_;
  int64_t columns_;
  Tensor ids_;
};

TEST(NarrowTypes, RandomStatementsGiveTheInterpretersVeryNumbers) {
  std::multiset<std::string> implementations;
  for (const uint64_t seed : seeds(40)) {
    const auto run = [&](Backend backend) {
      const Graph g({.seed = seed, .threads = seed % 2 == 0 ? 1 : 3, .backend = backend, .checked = true});
      Dice dice(seed);
      ExactWriter writer(g, dice);
      Outcome outcome{g.compile(g.code("exact", [&] {
        for (int i = 0; i < 6; ++i) writer.statement();
      }))};
      outcome.routine.run();
      for (const Tensor& matrix : writer.matrices) outcome.results.push_back(matrix.read());
      return outcome;
    };
    const Outcome got = run(Backend::fused);
    ASSERT_EQ(got.results, run(Backend::interpreter).results) << "seed " << seed << '\n'
                                                              << got.routine.code("lift");
    for (const StageInfo& stage : got.routine.plan().stages()) implementations.insert(stage.implementation);
  }
  EXPECT_GT(implementations.count("tiles"), 20);
}

TEST(NarrowTypes, ConvolutionsAndAttentionTakeThemAndStayLibraryCalls) {
  const auto reached = expect_compiled_equals_interpreter(2, [](const Graph& g, Dice& dice) {
    const Tensor filter = narrow_state(g, {4, 3, 3, 3}, ElementType::bf16, dice);
    const Tensor features = conv2d(random_param(g, plain_shape({1, 3, 6, 6})), filter);
    const Tensor keys = narrow_state(g, {1, 2, 48, 4}, ElementType::f16, dice);
    const Tensor values = narrow_state(g, {1, 2, 48, 4}, ElementType::bf16, dice);
    const Tensor bias = narrow_state(g, {16, 48}, ElementType::bf16, dice);
    const Tensor mixed = attention(random_param(g, plain_shape({1, 2, 16, 4})), keys, values, {.bias = bias});
    return trained_once(sum(square(features)) + sum(square(mixed)));
  });
  EXPECT_GT(reached.count("convolution"), 0);
  EXPECT_GT(reached.count("attention"), 0);
}

TEST(NarrowTypes, OperatorsGiveWideResultsAndReadViewsInPlace) {
  const Graph g({.checked = true});
  const Tensor table = g.state("table", plain_shape({300, 2}), {.type = ElementType::bf16});
  table.fill(1.01);
  const Tensor total = sum(reshape(table, {600}));
  Routine routine = g.compile(total);
  routine.run();
  EXPECT_EQ(routine.item(total), 600 * 1.0078125);
  EXPECT_EQ(routine.plan().stages().size(), 1);

  const Tensor bytes = cast(g.constant({-3, 1.5, 200, 300}), ElementType::u8);
  EXPECT_THAT(evaluate(bytes), testing::ElementsAre(0, 1, 200, 255));
  EXPECT_THAT(evaluate(-bytes), testing::ElementsAre(0, -1, -200, -255));
  EXPECT_THAT(evaluate(round(g.constant({-2.5, 0.5, 1.5, 1.7}))), testing::ElementsAre(-2, 0, 2, 2));
}

TEST(NarrowTypes, ARoutinePrintsThem) {
  const Graph g;
  const Tensor bytes = cast(g.constant({-3, 300}), ElementType::i8);
  Routine routine = g.compile(bytes);
  routine.run();
  EXPECT_THAT(routine.to_string(bytes), testing::HasSubstr("[-3, 127]"));
}

TEST(NarrowTypes, AGradientPassesThroughACastUnrounded) {
  const Graph g({.checked = true});
  const Tensor x = g.param("x", {.output = {3}}, init::constant(1.01));
  const Tensor rounded = cast(x, ElementType::bf16);
  Routine step = g.compile(grad_update(sum(1.001 * square(rounded))));
  step.run();
  EXPECT_THAT(x.read_grad(), testing::Each(testing::FloatEq(1.001F * 2 * 1.0078125F)));
}

}  // namespace
}  // namespace graft::test
