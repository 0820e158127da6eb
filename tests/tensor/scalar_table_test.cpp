// Checks every row of the table of scalar operations, so a new operation is tested without being listed.
#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "framework/ir/op.h"
#include "framework/tensor/detail/state.h"
#include "models/export/onnx.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

std::vector<ir::OpInfo> operations_with_arguments() {
  std::vector<ir::OpInfo> all;
  for (size_t i = 0; i < ir::op_count; ++i) {
    const ir::OpInfo& info = ir::op_info(static_cast<ir::Op>(i));
    if (info.arity > 0) all.push_back(info);
  }
  return all;
}

Expr call_of(ir::Op op, const std::vector<Expr>& arguments) {
  std::vector<detail::TermPtr> terms;
  for (const Expr& argument : arguments) terms.push_back(detail::Internals::term(argument));
  return detail::Internals::expr(detail::make_term(op, terms));
}

using Point = std::array<double, ir::max_arity>;

// Of both signs, inside and outside (-1, 1), and away from ties and from whole numbers, where slopes jump.
constexpr auto smooth_points = std::to_array<Point>(
    {{0.3125, 0.75, -1.25}, {1.625, -0.5625, 0.4375}, {-0.6875, 1.375, 2.25}, {-2.125, -0.1875, -0.875}});
constexpr auto whole_points = std::to_array<Point>({{3, 2, 7}, {-4, 3, -1}, {0, 5, 6}, {2, 2, 9}});

double value_at(const ir::OpInfo& info, const Point& point) {
  return info.apply(point[0], point[1], point[2]);
}

// A column for each argument that the operation takes.
std::vector<std::vector<double>> columns_of(const ir::OpInfo& info, const std::vector<Point>& points) {
  std::vector<std::vector<double>> columns(info.arity);
  for (const Point& point : points) {
    for (size_t i = 0; i < info.arity; ++i) columns[i].push_back(point.at(i));
  }
  return columns;
}

std::vector<Point> points_in_domain(const ir::OpInfo& info) {
  std::vector<Point> points;
  for (const Point& point : smooth_points) {
    if (std::isfinite(value_at(info, point))) points.push_back(point);
  }
  return points;
}

// Each argument is a parameter of its own, but one that has no derivative is a constant.
Tensor applied_to_parameters(const Graph& g, const ir::OpInfo& info, const std::vector<Point>& points) {
  const Shape shape{.output = {std::ssize(points)}};
  const auto columns = columns_of(info, points);
  std::vector<Tensor> arguments;
  for (size_t i = 0; i < info.arity; ++i) {
    const Floats values(columns[i].begin(), columns[i].end());
    const bool has_derivative = info.derivatives.at(i).kind != ir::Derivative::Kind::none;
    arguments.push_back(has_derivative
                            ? g.param(text("argument", i), OpenShape::exactly(shape), init::values(values))
                            : g.constant(shape, values));
  }
  // With this factor there is a gradient to check even if no argument has one.
  const Tensor one = g.param("one", OpenShape::exactly(shape), init::constant(1));
  const Tensor results = pointwise_op("row", arguments, [&](const Slots& s) {
    std::vector<Expr> slots;
    for (size_t operand = 1; operand <= info.arity; ++operand) slots.emplace_back(s.value(operand));
    s.v = call_of(info.op, slots);
  });
  return one * results;
}

TEST(ScalarTable, DerivativesMatchFiniteDifferences) {
  for (const ir::OpInfo& info : operations_with_arguments()) {
    const std::vector<Point> points = points_in_domain(info);
    ASSERT_FALSE(points.empty()) << info.name;
    const Graph g;
    EXPECT_TRUE(gradients_are_right(applied_to_parameters(g, info, points))) << info.name;
  }
}

TEST(ScalarTable, EachRowIsExportedOrRefusedByName) {
  const ScratchFolder folder;
  for (const ir::OpInfo& info : operations_with_arguments()) {
    const Graph g;
    const Tensor result = applied_to_parameters(g, info, points_in_domain(info));
    try {
      export_onnx({{"y", result}}, folder / "row.onnx");  // It runs ONNX's checker.
    } catch (const Error& refusal) {
      EXPECT_EQ(info.onnx_node, "");
      EXPECT_THAT(refusal.what(),
                  testing::HasSubstr(text("cannot be exported to ONNX: it uses '", info.name)));
    }
  }
}

using ScalarTableRows = OnEachBackend;
INSTANTIATE_ON_EACH_BACKEND(ScalarTableRows);

TEST_P(ScalarTableRows, GiveTheirValuesOnFloats) {
  for (const ir::OpInfo& info : operations_with_arguments()) {
    const std::vector<Point> points = points_in_domain(info);
    Floats wanted;
    for (const Point& point : points) wanted.push_back(static_cast<float>(value_at(info, point)));
    const Graph graph({.backend = GetParam()});
    EXPECT_THAT(evaluate(applied_to_parameters(graph, info, points)), are_near(wanted)) << info.name;
  }
}

void expect_integers_where_the_table_says_so(Backend backend, ElementType type) {
  const std::vector<Point> points(whole_points.begin(), whole_points.end());
  const Shape shape{.output = {std::ssize(points)}};
  for (const ir::OpInfo& info : operations_with_arguments()) {
    const Graph graph({.backend = backend});
    std::vector<Expr> arguments;
    for (const std::vector<double>& column : columns_of(info, points)) {
      const Tensor integers = graph.state(text("argument", arguments.size()), shape, {.type = type});
      integers.write_integers(Longs(column.begin(), column.end()));
      arguments.emplace_back(integers);
    }
    const Expr call = call_of(info.op, arguments);
    const bool gives_integers = info.on_integers != ir::OnIntegers::as_floats;
    ASSERT_EQ(holds_integers(call.type()), gives_integers) << info.name;
    if (!gives_integers) continue;

    const Tensor results = graph.state("results", shape, {.type = ElementType::i32});
    graph.compile(graph.code("row", [&] { results.value() = call; })).run();
    Integers wanted;
    for (const Point& point : points) wanted.push_back(ir::to_integer(value_at(info, point)));
    EXPECT_THAT(results.integers(), testing::ElementsAreArray(wanted)) << info.name;
  }
}

TEST_P(ScalarTableRows, GiveIntegersWhereTheySaySo) {
  expect_integers_where_the_table_says_so(GetParam(), ElementType::i32);
  expect_integers_where_the_table_says_so(GetParam(), ElementType::i64);
}

}  // namespace
}  // namespace graft::test
