#include "framework/tensor/detail/spell_out.h"

#include <utility>
#include <vector>

#include "framework/tensor/detail/copy_code.h"

namespace graft::detail {

Assign spelled_out(GraphState& state, const Assign& assign) {
  if (!assign.logic) return assign;
  state.solver.close_members(*assign.logic);
  const shape::Projections projections = state.solver.project(*assign.logic, {});
  std::vector<IteratorPtr> iterators;
  for (const Size& extent : projections.space) iterators.push_back(std::make_shared<const Iterator>(extent));

  Assign result = rewritten(assign, [&](Ref& ref) {
    const Sizes rest = state.solver.close(ref.rest).sizes();
    for (size_t axis = 0; axis < rest.size(); ++axis) {
      const ir::Index projected = ref.member ? projections.indices[*ref.member][axis] : ir::Index{};
      IndexTerms index{.offset = projected.offset};
      for (size_t i = 0; i < iterators.size(); ++i) {
        if (projected.scale(i) != 0)
          index.terms.push_back({.scale = projected.scale(i), .iterator = iterators[i]});
      }
      ref.indices.push_back(std::move(index));
      ref.indexed.push_back(rest[axis]);
    }
    ref.rest = state.view(ref.id(), {});
    ref.member.reset();
    ref.slot_of.reset();
  });
  result.iterators.insert(result.iterators.end(), iterators.begin(), iterators.end());
  result.logic = state.solver.constrain(text("the assignment at ", to_string(assign.where)),
                                        {.result_is_free = true}, {result.target.rest});
  return result;
}

}  // namespace graft::detail
