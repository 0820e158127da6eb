#include "ops/detail/resized.h"

#include "ops/detail/axes.h"
#include "ops/detail/positions.h"
#include "ops/detail/window.h"

namespace graft::detail {

Shape resized(OpCall& call, const Tensor& x, const Sizes& sizes) {
  call.require_rank_from(x, first_spatial_axis + 1, "[n, channels], and then spatial axes");
  const size_t spatial_rank = x.rank() - first_spatial_axis;
  if (sizes.size() != 1) call.require_equal("the number of sizes", sizes.size(), spatial_rank);
  Row axes = x.shape().axes();
  for (size_t axis = first_spatial_axis; axis < axes.size(); ++axis) {
    const Size& wanted = sizes[sizes.size() == 1 ? 0 : axis - first_spatial_axis];
    call.require_at_least(text("the size of axis ", axis), axes[axis].size, 1);
    call.require_at_most(text("the size of axis ", axis), axes[axis].size, max_positions);
    call.require_at_least(text("the new size of axis ", axis), wanted, 1);
    call.require_at_most(text("the new size of axis ", axis), wanted, max_positions);
    axes[axis].size = wanted;
  }
  return with_axes(x.shape(), axes);
}

Place with_flat_pixels(const Place& image) {
  const Sizes sizes = image.shape().sizes();
  return image.viewed({sizes[0], sizes[channel_axis], image.shape().after(first_spatial_axis).elements()});
}

Tensor make_table(const OpCall& call, const Graph& graph, const Row& axes, ElementType type,
                  const OpCode& forward) {
  return make_op(graph, {.name = "table", .shape = Shape{.output = axes}, .type = type, .forward = forward},
                 call.where());
}

}  // namespace graft::detail
