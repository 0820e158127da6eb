#include "ops/detail/targets.h"

#include "ops/detail/axes.h"

namespace graft::detail {

Indices target_of(OpCall& call, const Tensor& t, int axis, const Tensor& indices, const Indices& element) {
  const size_t along = call.axis(t, axis);
  call.require_integers(indices);
  call.require_rank(indices, t.rank(), text("of rank ", t.rank()));
  for (size_t other = 0; other < t.rank(); ++other) {
    if (other == along) continue;
    call.require_at_most(text("axis ", other, " of the indices"), indices.sizes()[other], t.sizes()[other]);
  }
  return replaced(element, along, {lookup(indices.value().at(element))});
}

void require_source(OpCall& call, const Tensor& source, const Sizes& sizes) {
  call.require_rank(source, sizes.size(), text("of rank ", sizes.size()));
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    call.require_equal(text("axis ", axis, " of the source"), source.sizes()[axis], sizes[axis]);
}

}  // namespace graft::detail
