#include "optim/detail/ratio.h"

#include <vector>

#include "framework/tensor/detail/state.h"
#include "optim/detail/batch_dependence.h"

namespace graft::detail {

std::optional<Ratio> as_ratio(const Tensor& scalar, const SplitLoss& split) {
  const std::vector<SplitLoss::Term>& terms = split.terms();
  if (terms.size() != 2 || terms[0].count || terms[1].count) return std::nullopt;
  const TermPtr formula = formula_of(*Internals::state(scalar), Internals::id(scalar));
  if (!formula || formula->op != ir::Op::div) return std::nullopt;
  const Term& dividend = *formula->args[0];
  const Term& divisor = *formula->args[1];
  if (dividend.op != ir::Op::load || divisor.op != ir::Op::load) return std::nullopt;

  const Tensor& first = terms[0].value;
  const Tensor& second = terms[1].value;
  if (first.is(dividend.ref->tensor)) return Ratio{.sum = first, .count = second};
  if (second.is(dividend.ref->tensor)) return Ratio{.sum = second, .count = first};
  return std::nullopt;
}

}  // namespace graft::detail
