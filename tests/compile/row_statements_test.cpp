// The passes that work on some rows, on statements that a user writes, and no operator does.
#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "ops/ops.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

// Takes a product, [samples, rows, columns], through random statements, and reads some of its rows.
class RowChain {
 public:
  RowChain(const Graph& g, Dice& dice) : g_(g), dice_(dice) {}

  void write() {
    std::vector<int32_t> numbers(static_cast<size_t>(picks_));
    for (int32_t& number : numbers) number = static_cast<int32_t>(dice_.below(rows_));
    if (dice_.one_in(8)) numbers.back() = static_cast<int32_t>(dice_.pick<int64_t>({-1, rows_}));
    ids_.value() = g_.constant(plain_shape({picks_}), numbers).value();

    const Index k = iterate(3);
    const Place inputs = given({samples_, rows_, 3});
    const Place x = local();
    x(a_, r_, c_) += inputs(a_, r_, k) * given({columns_, 3})(c_, k);
    std::vector<Place> chain{x};
    for (int64_t steps = dice_.between(1, 5); steps > 0; --steps)
      chain.push_back(step(chain.back(), dice_.pick(chain)));
    finish(chain.back());
  }

 private:
  Place local(ElementType type = ElementType::f32) {
    return g_.local(text("local", locals_++), plain_shape({samples_, rows_, columns_}), type).value();
  }
  Place given(const std::vector<int64_t>& dims) {
    return g_.constant(plain_shape(dims), dice_.numbers(ir::product(dims))).value();
  }
  // `AnyMachine` gives back the parameters' gradients.
  Place result(const std::vector<int64_t>& dims) { return random_param(g_, plain_shape(dims)).grad(); }

  Index picked_row() {
    if (dice_.one_in(2)) return lookup(ids_.value()(j_));
    return dice_.pick<Index>({j_ + 1, picks_ - j_, Index(1), lookup(ids_.value()(picks_ - 1))});
  }

  Place step(const Place& x, const Place& earlier) {
    Place y = local();
    const Index other = iterate(columns_);
    switch (dice_.below(16)) {
      case 0:
        y = tanh(x) + earlier;
        break;
      case 1:
        y(a_, r_, c_) += x(a_, r_, c_ + 1) - earlier(a_, r_, columns_ - 1 - c_);
        break;
      case 2:
        y(a_, r_, c_) += x(a_, r_ - 1, c_);
        break;
      case 3:
        y(a_, r_, c_) += x(a_, r_, other) * given({columns_, columns_})(other, c_) / columns_;
        break;
      case 4:
        y(a_, r_, c_) = x(a_, r_, c_) * sin(position(rows_ * a_ + r_));
        break;
      case 5: {
        const Place integers = local(ElementType::i32);
        integers(a_, r_, c_) = position(r_ + c_);
        y = x * integers / columns_;
        break;
      }
      case 6:
        y = x;
        x(a_, r_, c_) += x(a_, r_, 0);
        y -= x * 0.5;
        break;
      case 7:
        y(a_, r_, c_) = x(a_, r_, c_) * x(a_, r_, lookup(ids_.value()(0)));
        break;
      case 8:
        result({samples_, rows_, columns_}) = x;
        return x;
      case 9:
        ids_.value() = (rows_ - 1) - ids_.value();
        return x;
      case 10:
        g_.when(ids_.value()(0) >= 1, [&] { x *= 0.5; });
        return x;
      case 11:
        g_.loop(2, [&](const Tensor& /*counter*/) { y += x; });
        break;
      case 12: {
        // Padding on an axis along which the value does not change.
        const Place alike = local();
        alike(a_, r_, c_) = given({columns_})(c_);
        y(a_, r_, c_) += x(a_, r_, c_) * alike(a_, r_ + 1, c_);
        break;
      }
      default: {
        const Index row = picked_row();
        y(a_, row, c_) += x(a_, row, c_) * given({picks_})(j_);
      }
    }
    return y;
  }

  void finish(const Place& x) {
    if (dice_.one_in(2)) {
      result({columns_})(c_).reset() += x(a_, r_, c_);
      return;
    }
    const Index row = picked_row();
    result({samples_, picks_, columns_})(a_, j_, c_) = x(a_, row, c_);
  }

  const Graph& g_;
  Dice& dice_;
  int64_t samples_ = dice_.pick<int64_t>({1, 1, 2, 3});
  int64_t rows_ = dice_.between(4, 11);
  int64_t columns_ = dice_.pick<int64_t>({18, 33});
  int64_t picks_ = dice_.between(1, rows_ - 1);
  Index a_ = iterate(samples_);
  Index r_ = iterate(rows_);
  Index c_ = iterate(columns_);
  Index j_ = iterate(picks_);
  Tensor ids_ = g_.local("ids", plain_shape({picks_}), ElementType::i32);
  int locals_ = 0;
};

// Nothing if an index is out of range.
std::optional<std::vector<std::vector<float>>> results_or_refusal(
    AnyMachine& code, const std::optional<scheduler::Options>& options) {
  try {
    return code.gradients(options);
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("out of range"));
    return std::nullopt;
  }
}

TEST(RowStatements, GiveTheInterpretersResultsAndRefusals) {
  int narrowed = 0;
  int chunked = 0;
  for (const uint64_t seed : seeds(80)) {
    SCOPED_TRACE(text("seed ", seed));
    Dice dice(seed);
    AnyMachine code([&](const Graph& g) { return g.code("chain", [&] { RowChain(g, dice).write(); }); });
    scheduler::Options options = AnyMachine::options(machine_with(std::array{1, 2, 7}[seed % 3]));
    options.chunks = {.fewest_columns = 16, .rows = dice.between(1, 3), .elements = 1};
    const auto wanted = results_or_refusal(code, std::nullopt);
    const auto got = results_or_refusal(code, options);
    EXPECT_EQ(got.has_value(), wanted.has_value());
    for (size_t i = 0; got && wanted && i < wanted->size(); ++i) EXPECT_TRUE(agree((*got)[i], (*wanted)[i]));

    const ir::Nodes nodes = code.program(options).nodes;
    const auto has_node = [&](const std::string& role) {
      return std::ranges::any_of(nodes.ids(), [&](ir::NodeId id) { return nodes[id].origin.role == role; });
    };
    narrowed += has_node(".rows") ? 1 : 0;
    chunked += has_node(".chunk") ? 1 : 0;
  }
  EXPECT_GT(narrowed, 20);
  EXPECT_GT(chunked, 4);
}

class FewRows : public testing::Test {
 protected:
  // A local of 5 rows, of which only `row` is not 0.
  Place scattered(int32_t row) const {
    const Tensor id = g.constant(plain_shape({1}), std::vector<int32_t>{row});
    Place sums = g.local("sums", plain_shape({5, 3})).value();
    sums(lookup(id.value()(0)), column) += table.value()(0, column);
    return sums;
  }
  void expect_refused(const std::function<void()>& statements) const {
    Routine routine = g.compile(g.code("statements", statements));
    EXPECT_THAT([&] { routine.run(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("out of range")));
  }

  Graph g{{.seed = 1, .checked = true}};
  Tensor table = random_param(g, plain_shape({9, 3}));
  Tensor total = g.state("total", plain_shape({3}));
  Index row = iterate(5);
  Index column = iterate(3);
};

TEST_F(FewRows, AScatterThatIsOnlyAddedUpRefusesABadRow) {
  expect_refused([&] { total.value()(column) += scattered(5)(row, column); });
}

TEST_F(FewRows, TheZerosAroundAScatterStillMakeNaN) {
  const Tensor counts = g.constant(plain_shape({5}), std::vector<float>{0, 0, 1, 0, 0});
  const auto means = [&] { total.value()(column) += scattered(2)(row, column) / counts.value()(row); };
  g.compile(g.code("means", means)).run();
  EXPECT_THAT(total.read(), testing::Each(testing::IsNan()));
}

TEST_F(FewRows, SoDoThoseAroundAScatterToTheRowsOfAnEarlierGather) {
  const Tensor counts = g.constant(plain_shape({5}), std::vector<float>{0, 0, 1, 0, 0});
  const Tensor id = g.constant(plain_shape({1}), std::vector<int32_t>{2});
  const Tensor values = random_param(g, plain_shape({5, 3}));
  const auto means = [&] {
    const Index picked = lookup(id.value()(0));
    const Place sums = g.local("sums", plain_shape({5, 3})).value();
    sums(picked, column) += values.value()(picked, column);
    total.value()(column) += sums(row, column) / counts.value()(row);
  };
  g.compile(g.code("means", means)).run();
  EXPECT_THAT(total.read(), testing::Each(testing::IsNan()));
}

TEST_F(FewRows, ARowThatOnlyALongerTableHasIsRefused) {
  const Tensor at = g.symbol("at", 7);
  expect_refused([&] {
    const Place alike = g.local("alike", plain_shape({5, 3})).value();
    alike(row, column) = exp(table.value()(lookup(at), column));
    total.value()(column) = alike(lookup(at), column);
  });
}

TEST_F(FewRows, RowNumbersThatAreThemselvesPickedAreReadyInTime) {
  const Tensor step = g.state("step", {}, {.type = ElementType::i32});
  const auto statements = [&] {
    const Place values = g.local("values", plain_shape({5, 3})).value();
    const Place numbers = g.local("numbers", plain_shape({5}), ElementType::i32).value();
    values(row, column) = exp(table.value()(row, column));
    step.value() += 1;
    numbers(row) = step.value() + position(row);
    total.value()(column) = values(lookup(numbers(2)), column);
  };
  g.compile(g.code("statements", statements)).run();
  EXPECT_TRUE(agree(total.read(), evaluate(exp(pick(table, 0, 3)))));
}

TEST_F(FewRows, AnEmptyBatchHasNoneToPick) {
  const Size n = Graph::size("n");
  const Tensor x = g.input("x", {.batch = {n}, .output = {5, 3}});
  const Tensor weight = random_param(g, plain_shape({3, 3}));
  Routine step = g.compile(grad_update(sum(square(pick(tanh(linear(x, weight)), 1, 2)))));
  step.run({{x, std::vector<float>{}}});
  EXPECT_THAT(weight.grad_floats(), testing::Each(0));
}

}  // namespace
}  // namespace graft::test
