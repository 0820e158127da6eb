#include "framework/tensor/detail/linear_code.h"

#include <algorithm>
#include <cmath>

namespace graft::detail {
namespace {

bool is_fixed_factor(const Term& term) {
  bool is_fixed = true;
  for_each_leaf(term, [&](const Term& leaf) { is_fixed &= !leaf.ref; });
  return is_fixed;
}

// As `is_finite` does. Any other test of the elements, as in a running maximum, makes the code nonlinear.
bool compares_with_infinity(const Term& term) {
  return term.op == ir::Op::less && term.args[1]->op == ir::Op::constant && std::isinf(term.args[1]->number);
}

bool is_sum_of(const Term& term, const Arrays& arrays) {
  const auto is_sum = [&](const TermPtr& argument) { return is_sum_of(*argument, arrays); };
  switch (term.op) {
    case ir::Op::constant:
      return !term.size && term.number == 0;
    case ir::Op::load:
      return arrays.contains(array_of(*term.ref));
    case ir::Op::identity:
    case ir::Op::neg:
    case ir::Op::add:
    case ir::Op::sub:
      return std::ranges::all_of(term.args, is_sum);
    case ir::Op::mul:
      return (is_sum(term.args[0]) && is_fixed_factor(*term.args[1])) ||
             (is_sum(term.args[1]) && is_fixed_factor(*term.args[0]));
    case ir::Op::select:
      return (is_fixed_factor(*term.args[0]) || compares_with_infinity(*term.args[0])) &&
             is_sum(term.args[1]) && is_sum(term.args[2]);
    default:
      return false;
  }
}

}  // namespace

bool only_sums_elements_of(const Steps& steps, const Array& source) {
  using ir::Accumulator;
  Arrays sums = arrays_written(steps);
  sums.insert(source);
  bool only_sums = true;
  for_each_assign(steps, [&](const Assign& assign) {
    const Accumulator by = assign.accumulator;
    const bool sets_or_adds = by == Accumulator::set || by == Accumulator::add || by == Accumulator::sub;
    only_sums =
        only_sums && sets_or_adds && holds_floats(assign.target.type()) && is_sum_of(*assign.value, sums);
  });
  return only_sums;
}

}  // namespace graft::detail
