#include "framework/tensor/detail/term_types.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "framework/base/elements.h"
#include "framework/ir/integers.h"
#include "framework/tensor/detail/state.h"

namespace graft::detail {
namespace {

using ir::Op;

bool is_number(const Term& term) { return term.op == Op::constant && !term.size; }

// `ids == 20000001.0` is exact too: how a number is spelled matters only to the type of a result.
bool suits_integer_operation(Op op, const Term& argument) {
  if (gives_integer(argument)) return true;
  return ir::is_comparison(op) && is_number(argument) && ir::fits_integer(argument.number);
}

// So is `stamps < 1e18`, for stamps of i64.
void make_whole_numbers_i64(std::vector<TermPtr>& compared) {
  if (std::ranges::none_of(compared, [](const TermPtr& side) { return gives_i64(*side); })) return;
  for (TermPtr& side : compared) {
    const bool is_float = is_number(*side) && !side->is_integer;
    if (is_float && holds_exactly(ElementType::i64, side->number))
      side = integer_term(static_cast<int64_t>(side->number));
  }
}

// Whether the term is 1 or 0 if the tensors that it adds to `sources` are.
bool is_truth_value(const Term& term, std::vector<TensorId>& sources) {
  const auto holds = [&](const TermPtr& argument) { return is_truth_value(*argument, sources); };
  switch (term.op) {
    case Op::constant:
      return is_number(term) && term.is_integer && (term.number == 0 || term.number == 1);
    case Op::load:
      sources.push_back(term.ref->id());
      return term.ref->field == Field::value;
    case Op::mul:
    case Op::max:
    case Op::min:
      return std::ranges::all_of(term.args, holds);
    case Op::sub: {
      const Term& minuend = *term.args.front();
      const bool negates = is_number(minuend) && minuend.number == 1;
      return negates && std::ranges::all_of(term.args, holds);
    }
    default:
      return ir::is_comparison(term.op);
  }
}

}  // namespace

bool gives_integer(const Term& term) { return term.is_integer || ir::is_comparison(term.op); }

bool gives_i64(const Term& term) { return term.is_i64 && !ir::is_comparison(term.op); }

void assign_type(Term& operation) {
  const Op op = operation.op;
  std::vector<TermPtr>& args = operation.args;
  if (ir::is_comparison(op)) make_whole_numbers_i64(args);
  operation.is_integer = ir::works_on_integers(op);
  for (size_t i = 0; i < args.size(); ++i) {
    if (ir::is_value_argument(op, i) && !suits_integer_operation(op, *args[i])) operation.is_integer = false;
  }
  for (size_t i = 0; i < args.size(); ++i) {
    if (!operation.is_integer || !ir::is_value_argument(op, i)) {
      args[i] = as_float(args[i]);
    } else if (gives_i64(*args[i])) {
      operation.is_i64 = true;
    }
  }
}

TermPtr as_float(const TermPtr& term) {
  if (is_number(*term) && term->is_i64) return std::make_shared<const Term>(Term{.number = term->number});
  const bool may_round = ir::op_info(term->op).on_integers == ir::OnIntegers::exact_if_needed;
  if (!term->is_integer || !may_round) return term;
  Term rounded = *term;
  rounded.is_integer = false;
  rounded.is_i64 = false;
  for (TermPtr& argument : rounded.args) argument = as_float(argument);
  return std::make_shared<const Term>(std::move(rounded));
}

bool holds_truth_values(const Tensor& tensor) {
  const auto state = Internals::state(tensor);
  std::vector<TensorId> pending{Internals::id(tensor)};
  std::set<TensorId> seen;
  while (!pending.empty()) {
    const TensorId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    const TensorRecord& record = state->tensors[id];
    if (record.operands.empty() || record.has_grad) return false;
    bool holds = !record.forward.empty();
    for_each_assign(record.forward, [&](const Assign& assign) {
      const bool clears = !assign.logic && assign.value->number == 0;
      const bool sets = assign.accumulator == ir::Accumulator::set;
      holds = holds && (clears || (sets && is_truth_value(*assign.value, pending)));
    });
    if (!holds) return false;
  }
  return true;
}

}  // namespace graft::detail
