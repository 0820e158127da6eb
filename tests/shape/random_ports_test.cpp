// Random expressions in NumPy's style give NumPy's result or an error, however their tensors are split into
// rows.

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "ops/ops.h"
#include "tests/shape/plain_array.h"
#include "tests/support/backends.h"
#include "tests/support/dice.h"

namespace graft::test {
namespace {

using numpy::Array;
using numpy::Dims;

constexpr int max_rank = 4;

// One value, as Graft and as NumPy have it.
struct Pair {
  Tensor tensor;
  Array array;
};

enum class Sizing : uint8_t { numbers, symbols };
enum class Splitting : uint8_t { none, any };

// Applies random steps to a value. Each is valid in NumPy, and values stay small whole numbers, so results
// are exact.
class Port {
 public:
  Port(uint64_t seed, Sizing sizing, Splitting splitting)
      : dice_(seed),
        sizing_(sizing),
        splitting_(splitting),
        g_({.threads = 1, .backend = seed % 8 == 0 ? Backend::fused : Backend::interpreter}) {}

  // Throws if Graft refuses the expression.
  void check() {
    Pair value = leaf(any_dims(dice_.between(1, 3)));
    for (int64_t count = dice_.between(1, 4); count > 0; --count) value = step(value);
    const Floats values = evaluate(value.tensor, bindings_);
    EXPECT_EQ(value.tensor.shape().dims(sizes_), value.array.dims) << trace_;
    EXPECT_EQ(values, value.array.values) << trace_;
  }

  const std::vector<std::string>& steps() const { return steps_; }

 private:
  using Step = Pair (Port::*)(const Pair&);

  Pair step(const Pair& x) {
    std::vector<std::pair<std::string, Step>> choices{{"arithmetic", &Port::arithmetic},
                                                      {"where", &Port::select},
                                                      {"statement", &Port::statement},
                                                      {"broadcast_to", &Port::stretch}};
    if (x.array.rank() < max_rank) {
      choices.insert(choices.end(),
                     {{"unsqueeze", &Port::add_axis}, {"stack", &Port::pile}, {"embedding", &Port::look_up}});
    }
    if (x.array.rank() > 0) {
      choices.insert(choices.end(), {{"sum", &Port::reduce},
                                     {"pick", &Port::take},
                                     {"permute", &Port::reorder},
                                     {"reshape", &Port::regroup},
                                     {"einsum", &Port::contract},
                                     {"concat", &Port::join_parts}});
    }
    // With an input row, these two are operators on rows, and no ports.
    const Shape shape = x.tensor.shape();
    if (x.array.rank() > 0 && shape.input.empty()) choices.emplace_back("matmul", &Port::multiply);
    if (x.array.rank() <= 2 || shape.input.empty()) choices.emplace_back("transpose", &Port::reverse);
    if (x.array.rank() > 0 && x.array.rank() < max_rank)
      choices.emplace_back("outer", &Port::outer_difference);

    const auto [name, apply] = dice_.one_in(4) ? choices[0] : dice_.pick(choices);
    steps_.push_back(name);
    trace_ += text("\n", name, " of ", to_string(shape));
    return (this->*apply)(x);
  }

  Dims any_dims(int64_t rank) {
    Dims dims(static_cast<size_t>(rank));
    for (int64_t& dim : dims) dim = dice_.pick<int64_t>({1, 2, 3, 3, 3});
    return dims;
  }

  // Sizes that broadcast with these.
  Dims partner_of(const Dims& dims) {
    Dims other(dims.begin() + dice_.below(std::ssize(dims) + 1) / 2, dims.end());
    if (dice_.one_in(3) && !other.empty()) other = numpy::erased(other, 0);
    for (int64_t& dim : other) dim = dim == 1 ? dice_.between(1, 3) : dice_.one_in(4) ? 1 : dim;
    if (other.size() == dims.size() && other.size() < max_rank && dice_.one_in(4))
      return numpy::inserted(other, 0, 3);
    return other;
  }

  // Equal sizes are mostly one symbol, but may be two, or a symbol and a number.
  Size size_of(int64_t dim) {
    if (sizing_ == Sizing::numbers || dim == 1 || dice_.one_in(8)) return dim;
    const std::string name = text(dice_.one_in(8) ? 'm' : 'n', dim);
    sizes_[name] = dim;
    return Graph::size(name);
  }

  Shape any_shape(const Dims& dims) {
    Row axes;
    for (const int64_t dim : dims) axes.emplace_back(size_of(dim));
    if (splitting_ == Splitting::none) return {.output = axes};
    const auto output = axes.begin() + dice_.between(0, std::ssize(axes));
    const auto input = dice_.one_in(3) ? output + dice_.between(0, axes.end() - output) : axes.end();
    const Shape shape{
        .batch = Row(axes.begin(), output), .input = Row(input, axes.end()), .output = Row(output, input)};
    trace_ += text(" [", to_string(shape), ']');
    return shape;
  }

  Pair leaf(const Dims& dims) {
    const Array& array = leaves_.emplace_back(
        numpy::tabulate(dims, [&](const Dims&) { return static_cast<float>(dice_.between(-3, 3)); }));
    const Tensor input = g_.input(text('x', leaves_.size()), any_shape(dims));
    bindings_.emplace_back(input, array.values, array.dims);
    return {input, array};
  }

  // The first number counts from the front. The second is the same axis, half of the time from the end.
  std::pair<int, int> any_axis(int rank) {
    const auto axis = static_cast<int>(dice_.below(rank));
    trace_ += text(" axis ", axis);
    return {axis, dice_.one_in(2) ? axis : axis - rank};
  }

  static Array difference(const Array& a, const Array& b) {
    return numpy::tabulate(numpy::broadcast(a.dims, b.dims),
                           [&](const Dims& i) { return a.at(i) - b.at(i); });
  }
  static Pair subtract(const Pair& a, const Pair& b) {
    return {a.tensor - b.tensor, difference(a.array, b.array)};
  }

  Pair arithmetic(const Pair& x) {
    const Pair other = leaf(partner_of(x.array.dims));
    return dice_.one_in(2) ? subtract(x, other) : subtract(other, x);
  }

  Pair outer_difference(const Pair& x) {
    const Pair column = add_axis(x);
    const Pair row =
        dice_.one_in(2) ? x
                        : Pair{unsqueeze(x.tensor, 0), {numpy::inserted(x.array.dims, 0, 1), x.array.values}};
    const Dims both = numpy::broadcast(column.array.dims, row.array.dims);
    const auto fits = [&](const Dims& dims) {
      return std::equal(dims.rbegin(), dims.rend(), both.rbegin(),
                        [](int64_t own, int64_t all) { return own == 1 || own == all; });
    };
    return fits(column.array.dims) && fits(row.array.dims) ? subtract(column, row) : column;
  }

  Pair select(const Pair& x) {
    const Pair mask = leaf(partner_of(x.array.dims));
    const Dims both = numpy::broadcast(x.array.dims, mask.array.dims);
    const Pair other = leaf(partner_of(both));
    const auto element = [&](const Dims& i) {
      return mask.array.at(i) > 0 ? x.array.at(i) : other.array.at(i);
    };
    return {where(mask.tensor > 0, x.tensor, other.tensor),
            numpy::tabulate(numpy::broadcast(both, other.array.dims), element)};
  }

  // result[...] = x - other
  Pair statement(const Pair& x) {
    const Pair other = leaf(partner_of(x.array.dims));
    const Array array = difference(x.array, other.array);
    return {make_op({.name = "assign",
                     .operands = {x.tensor, other.tensor},
                     .shape = any_shape(array.dims),
                     .forward = [](const Slots& s) { s.v += s.v1 - s.v2; }}),
            array};
  }

  Pair stretch(const Pair& x) {
    const Dims dims = numpy::broadcast(x.array.dims, partner_of(x.array.dims));
    return {broadcast_to(x.tensor, any_shape(dims)),
            numpy::tabulate(dims, [&](const Dims& i) { return x.array.at(i); })};
  }

  Pair add_axis(const Pair& x) {
    const auto [axis, written] = any_axis(x.array.rank() + 1);
    return {unsqueeze(x.tensor, written), {numpy::inserted(x.array.dims, axis, 1), x.array.values}};
  }

  Pair pile(const Pair& x) {
    const Pair other = leaf(x.array.dims);
    const auto [axis, written] = any_axis(x.array.rank() + 1);
    const auto element = [&](const Dims& i) {
      return (i[axis] == 0 ? x : other).array.at(numpy::erased(i, axis));
    };
    return {stack({x.tensor, other.tensor}, written),
            numpy::tabulate(numpy::inserted(x.array.dims, axis, 2), element)};
  }

  Pair join_parts(const Pair& x) {
    const Pair other = leaf(x.array.dims);
    const auto [axis, written] = any_axis(x.array.rank());
    const int64_t length = x.array.dims[axis];
    Dims dims = x.array.dims;
    dims[axis] *= 2;
    const auto element = [&](Dims i) {
      const Pair& part = i[axis] < length ? x : other;
      i[axis] %= length;
      return part.array.at(i);
    };
    return {concat({x.tensor, other.tensor}, written), numpy::tabulate(dims, element)};
  }

  // table[x > 0] + one_hot(x > 0)
  Pair look_up(const Pair& x) {
    constexpr int64_t classes = 3;
    const Pair table = leaf({2, classes});
    const Tensor ids = cast(x.tensor > 0, ElementType::i32);
    const auto element = [&](const Dims& i) {
      const int64_t id = x.array.at(numpy::erased(i, x.array.rank())) > 0 ? 1 : 0;
      return table.array.at({id, i.back()}) + (id == i.back() ? 1.0F : 0.0F);
    };
    return {embedding(table.tensor, ids) + one_hot(ids, classes),
            numpy::tabulate(numpy::inserted(x.array.dims, x.array.rank(), classes), element)};
  }

  static std::string labels_of(const Array& array) {
    return std::string("abcd").substr(0, array.dims.size());
  }

  Pair reduce(const Pair& x) {
    const auto [axis, written] = any_axis(x.array.rank());
    Array total = numpy::einsum({labels_of(x.array)}, {x.array}, labels_of(x.array).erase(axis, 1));
    if (dice_.one_in(2)) return {sum(x.tensor, {.axes = {written}}), total};
    total.dims = numpy::inserted(total.dims, axis, 1);
    return subtract(x, {sum(x.tensor, {.axes = {written}, .keep_axes = true}), total});
  }

  Pair take(const Pair& x) {
    const auto [axis, written] = any_axis(x.array.rank());
    const int64_t position = dice_.below(x.array.dims[axis]);
    const auto element = [&](const Dims& i) { return x.array.at(numpy::inserted(i, axis, position)); };
    return {pick(x.tensor, written, position), numpy::tabulate(numpy::erased(x.array.dims, axis), element)};
  }

  Pair reorder(const Pair& x) {
    std::vector<int> order(x.array.dims.size());
    std::iota(order.begin(), order.end(), 0);
    dice_.shuffle(order);
    std::string kept;
    for (const int axis : order) kept += labels_of(x.array)[axis];
    return {permute(x.tensor, order), numpy::einsum({labels_of(x.array)}, {x.array}, kept)};
  }

  Pair reverse(const Pair& x) {
    const std::string labels = labels_of(x.array);
    return {transpose(x.tensor), numpy::einsum({labels}, {x.array}, {labels.rbegin(), labels.rend()})};
  }

  Pair regroup(const Pair& x) {
    const int axis = any_axis(x.array.rank()).first;
    const int64_t first = x.array.dims[axis];
    return {reshape(x.tensor, Sizes{x.tensor.size(axis), inferred}),
            {{first, numpy::count_of(x.array.dims) / first}, x.array.values}};
  }

  Pair contract(const Pair& x) {
    const std::string own = labels_of(x.array);
    const int shared = any_axis(x.array.rank()).first;
    const bool is_shared_first = dice_.one_in(2);
    const Pair other = leaf(numpy::inserted(any_dims(1), is_shared_first ? 0 : 1, x.array.dims[shared]));
    const std::string others = is_shared_first ? text(own[shared], 'z') : text('z', own[shared]);
    std::string kept = own + 'z';
    if (dice_.one_in(2)) dice_.shuffle(kept);
    if (kept.size() > max_rank || !dice_.one_in(3)) std::erase(kept, own[shared]);
    return {einsum(text(own, ',', others, "->", kept), x.tensor, other.tensor),
            numpy::einsum({own, others}, {x.array, other.array}, kept)};
  }

  Pair multiply(const Pair& x) {
    const Dims& own = x.array.dims;
    Dims dims;
    if (!dice_.one_in(4)) {
      dims = partner_of(Dims(own.begin(), own.end() - std::min(2, x.array.rank())));
      if (dims.size() + 2 > max_rank) dims = numpy::erased(dims, 0);
      dims.insert(dims.end(), {own.back(), dice_.between(1, 3)});
    } else {
      dims = {own.back()};
    }
    const Pair other = leaf(dims);
    return {matmul(x.tensor, other.tensor), numpy::matmul(x.array, other.array)};
  }

  Dice dice_;
  Sizing sizing_;
  Splitting splitting_;
  Graph g_;
  std::deque<Array> leaves_;
  std::vector<Binding> bindings_;
  SizeValues sizes_;
  std::vector<std::string> steps_;
  std::string trace_;
};

constexpr int expressions = 1000;

// How many expressions Graft evaluates. Every kind of step must be among them.
int count_evaluated(Sizing sizing, Splitting splitting) {
  int evaluated = 0;
  std::map<std::string, int> uses;
  for (uint64_t seed = 0; seed < expressions && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(text("seed ", seed));
    Port port(seed, sizing, splitting);
    if (!refusal_of([&] { port.check(); }).empty()) continue;
    ++evaluated;
    for (const std::string& step : port.steps()) ++uses[step];
  }
  constexpr size_t kinds_of_step = 16;
  EXPECT_EQ(uses.size(), kinds_of_step);
  for (const auto& [step, count] : uses) EXPECT_GT(count, 20) << step;
  return evaluated;
}

TEST(RandomPorts, WithoutRowsNearlyAllEvaluate) {
  EXPECT_GT(count_evaluated(Sizing::numbers, Splitting::none), 0.9 * expressions);
}

TEST(RandomPorts, WithAnyRowsGiveNumPysResultOrAnError) {
  EXPECT_GT(count_evaluated(Sizing::numbers, Splitting::any), 0.8 * expressions);
}

TEST(RandomPorts, WithSymbolsGiveNumPysResultOrAnError) {
  EXPECT_GT(count_evaluated(Sizing::symbols, Splitting::any), 0.6 * expressions);
}

}  // namespace
}  // namespace graft::test
