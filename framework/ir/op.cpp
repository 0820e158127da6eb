#include "framework/ir/op.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "framework/base/elements.h"

namespace graft::ir {
namespace {

using D = double;
constexpr D infinity = std::numeric_limits<D>::infinity();

// Unlike std::max and std::fmax, these pass NaN on from either side.
D larger(D a, D b) { return a > b || std::isnan(a) ? a : b; }
D smaller(D a, D b) { return a < b || std::isnan(a) ? a : b; }

constexpr auto ops = std::to_array<OpInfo>({
    {Op::constant, "constant", 0, nullptr},
    {Op::load, "load", 0, nullptr},
    {Op::position, "position", 0, nullptr},
    {Op::random, "random", 0, nullptr},
    {Op::identity, "identity", 1, [](D a, D, D) { return a; }},
    {Op::neg, "neg", 1, [](D a, D, D) { return -a; }},
    {Op::abs, "abs", 1, [](D a, D, D) { return std::abs(a); }},
    {Op::sign, "sign", 1, [](D a, D, D) { return a > 0   ? 1
                                                 : a < 0 ? -1
                                                         : a; }},
    {Op::floor, "floor", 1, [](D a, D, D) { return std::floor(a); }},
    {Op::relu, "relu", 1, [](D a, D, D) { return larger(a, 0); }},
    {Op::sqrt, "sqrt", 1, [](D a, D, D) { return std::sqrt(a); }},
    {Op::exp, "exp", 1, [](D a, D, D) { return std::exp(a); }},
    {Op::expm1, "expm1", 1, [](D a, D, D) { return std::expm1(a); }},
    {Op::log, "log", 1, [](D a, D, D) { return std::log(a); }},
    {Op::log1p, "log1p", 1, [](D a, D, D) { return std::log1p(a); }},
    {Op::tanh, "tanh", 1, [](D a, D, D) { return std::tanh(a); }},
    {Op::sigmoid, "sigmoid", 1, [](D a, D, D) { return 1 / (1 + std::exp(-a)); }},
    {Op::erf, "erf", 1, [](D a, D, D) { return std::erf(a); }},
    {Op::sin, "sin", 1, [](D a, D, D) { return std::sin(a); }},
    {Op::cos, "cos", 1, [](D a, D, D) { return std::cos(a); }},
    {Op::first, "first", 2, [](D a, D, D) { return a; }},
    {Op::second, "second", 2, [](D, D b, D) { return b; }},
    {Op::add, "+", 2, [](D a, D b, D) { return a + b; }},
    {Op::sub, "-", 2, [](D a, D b, D) { return a - b; }},
    {Op::mul, "*", 2, [](D a, D b, D) { return a * b; }},
    {Op::div, "/", 2, [](D a, D b, D) { return a / b; }},
    {Op::pow, "pow", 2, [](D a, D b, D) { return std::pow(a, b); }},
    {Op::max, "max", 2, [](D a, D b, D) { return larger(a, b); }},
    {Op::min, "min", 2, [](D a, D b, D) { return smaller(a, b); }},
    {Op::relu_gate, "relu_gate", 2, [](D a, D b, D) { return a > 0 ? b : 0; }},
    {Op::nonzero_gate, "nonzero_gate", 2, [](D a, D b, D) { return a != 0 ? b : 0; }},
    {Op::nonzero_mul, "nonzero_mul", 2, [](D a, D b, D) { return a != 0 ? a * b : 0; }},
    {Op::less, "<", 2, [](D a, D b, D) { return a < b ? 1.0 : 0.0; }},
    {Op::less_equal, "<=", 2, [](D a, D b, D) { return a <= b ? 1.0 : 0.0; }},
    {Op::greater, ">", 2, [](D a, D b, D) { return a > b ? 1.0 : 0.0; }},
    {Op::greater_equal, ">=", 2, [](D a, D b, D) { return a >= b ? 1.0 : 0.0; }},
    {Op::equal, "==", 2, [](D a, D b, D) { return a == b ? 1.0 : 0.0; }},
    {Op::not_equal, "!=", 2, [](D a, D b, D) { return a != b ? 1.0 : 0.0; }},
    {Op::select, "select", 3, [](D a, D b, D c) { return a != 0 ? b : c; }},
    {Op::mul_add, "mul_add", 3, [](D a, D b, D c) { return a * b + c; }},
});
static_assert(std::ranges::is_sorted(ops, {}, &OpInfo::op) &&
                  ops.size() == static_cast<size_t>(ops.back().op) + 1,
              "the table follows the order of Op");

constexpr auto accumulators = std::to_array<AccumulatorInfo>({
    {Op::second, 0, false},
    {Op::add, 0, true},
    {Op::sub, 0, true},
    {Op::mul, 1, true},
    {Op::div, 1, true},
    {Op::pow, 1, false},
    {Op::relu_gate, 1, false},
    {Op::max, -infinity, true},
    {Op::min, infinity, true},
});

}  // namespace

const OpInfo& op_info(Op op) { return ops.at(static_cast<size_t>(op)); }

const AccumulatorInfo& accumulator_info(Accumulator accumulator) {
  return accumulators.at(static_cast<size_t>(accumulator));
}

int32_t to_integer(double value) { return to_stored<int32_t>(value); }

}  // namespace graft::ir
