#include "framework/schedule/estimates.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "framework/ir/quantise.h"
#include "framework/ir/visit.h"
#include "framework/schedule/convolution_cuts.h"

namespace graft::scheduler::cost {
namespace {

// A multiply-add in a library call, at about 130 GFLOP/s.
constexpr double microseconds_per_library_point = 1.5e-5;
// A load, a store or a simple operation of vector code, on one element.
constexpr double microseconds_per_operation = 2.5e-5;
// A root, or a function such as exp, counts as this many operations.
constexpr int operations_per_slow_function = 8;
// To fetch, rotate and round one element.
constexpr double microseconds_to_quantise = 3e-4;

// How many times as many multiply-adds a core does as in f32.
double speedup_in(Precision precision) {
  constexpr auto speedups = std::to_array<double>({1, 1.8, 3});
  return speedups.at(static_cast<size_t>(precision));
}

}  // namespace

double estimated_microseconds(const ir::Assignment& assignment) {
  if (const auto convolution = ConvolutionCuts::of(assignment))
    return convolution->microseconds(assignment.space[0]);
  const auto points = static_cast<double>(ir::product(assignment.space));
  if (const std::optional<ir::QuantiseStep> step = ir::quantise_step(assignment)) {
    // The first statement stands for the whole stage.
    return step == ir::QuantiseStep::rotate ? points / ir::rotation_block * microseconds_to_quantise : 0;
  }
  if (const std::optional<ir::Matmul> matmul = ir::as_matmul(assignment))
    return points * microseconds_per_library_point / speedup_in(precision_of(*matmul));
  if (assignment.engine != ir::Engine::vector) return points * microseconds_per_library_point;
  int operations = 1;  // The store.
  ir::iter(assignment.value, [&](const ir::Expr& expr) {
    const bool is_slow = ir::op_info(expr.op).cost == ir::OpCost::heavy;
    operations += is_slow ? operations_per_slow_function : 1;
  });
  return points * operations * microseconds_per_operation;
}

Precision precision_of(const ir::Matmul& matmul) {
  if (matmul.scales) return Precision::int8;
  return matmul.rounds_to_bf16 ? Precision::bf16 : Precision::f32;
}

bool is_b_ready(const ir::Matmul& matmul) { return matmul.scales || !matmul.b.is_transposed(); }

int64_t room_for_b(const ir::Matmul& matmul) {
  return matmul.scales ? matmul.b.elements() / size_of(ElementType::f32) : matmul.b.elements();
}

double product_microseconds(int64_t rows, int64_t columns, int64_t depth, Precision precision, FactorB b) {
  constexpr double multiply_add = 1.22e-5;
  constexpr double fetched_element = 2.5e-4;
  constexpr double cached_element = 6e-5;
  constexpr double element_of_a_or_c = 2e-4;
  // A quantised B is a quarter of the bytes, and needs no packing.
  const double part_of_b = precision == Precision::int8 ? 0.3 : 1;
  const double passes_over_b = std::max(static_cast<double>(rows) / rows_for_each_copy_of_b, 1.0);
  const double element_of_b = part_of_b * (b == FactorB::fetched ? fetched_element : cached_element);
  return static_cast<double>(rows * columns * depth) * multiply_add / speedup_in(precision) +
         static_cast<double>(depth * columns) * element_of_b * passes_over_b +
         static_cast<double>(rows * (depth + columns)) * element_of_a_or_c;
}

double barrier_microseconds(size_t threads) {
  // Measured on two threads. The growth is an assumption.
  constexpr double per_doubling = 1;
  return per_doubling * std::log2(static_cast<double>(threads));
}

double join_microseconds(int64_t elements) {
  constexpr double per_element = 4e-4;
  return static_cast<double>(elements) * per_element;
}

}  // namespace graft::scheduler::cost
