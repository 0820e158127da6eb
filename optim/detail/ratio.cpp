#include "optim/detail/ratio.h"

#include <vector>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

std::optional<Ratio> as_ratio(const Tensor& scalar, const SplitLoss& split) {
  const std::vector<SplitLoss::Term>& terms = split.terms();
  const TensorRecord& record = Internals::state(scalar)->tensors[Internals::id(scalar)];
  if (record.role != "div" || terms.size() != 2 || terms[0].count || terms[1].count) return std::nullopt;
  for (const size_t above : {0, 1}) {
    if (Internals::id(terms[above].value) == record.operands[0])
      return Ratio{.sum = terms[above].value, .count = terms[1 - above].value};
  }
  return std::nullopt;
}

}  // namespace graft::detail
