#include "framework/tensor/detail/requirements.h"

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::detail {

void check_requirement(const GraphState& state, TensorId result, const Requirement& requirement,
                       const SizeValues& sizes) {
  const int64_t left = requirement.left.evaluate(sizes);
  const int64_t right = requirement.right.evaluate(sizes);
  const bool wants_equal = requirement.relation == Requirement::Relation::equal;
  const bool holds = wants_equal ? left == right : left <= right;
  if (holds) return;

  const TensorRecord& record = state.tensors[result];
  const auto line = [&](TensorId id) {
    return text("\n  ", state.describe(id), "  ", to_string(state.solver.known(state.tensors[id].shape)));
  };
  throw Error(text(record.role, " (", to_string(record.where), "): ", requirement.what, " is ", left,
                   ", but must be ", wants_equal ? "" : "at most ", right, join(record.operands, "", line)));
}

}  // namespace graft::detail
