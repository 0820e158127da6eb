#include "ops/detail/window.h"

namespace graft::detail {
namespace {

std::vector<int64_t> per_axis(OpCall& call, const std::string& what, const PerAxis& option, const Tensor& x,
                              int64_t lowest) {
  const size_t spatial_rank = x.rank() - first_spatial_axis;
  std::vector<int64_t> values = option.values;
  if (values.size() == 1) values.assign(spatial_rank, option.values[0]);
  call.require_equal("the number of values for " + what, values.size(), spatial_rank);
  for (const int64_t value : values) call.require_at_least(what, value, lowest);
  return values;
}

}  // namespace

Size Window::places(OpCall& call, const Size& length) const {
  const Size padded = length + 2 * Size(padding);
  call.require_at_most("the window's extent", extent(), padded);
  return (padded - extent()) / stride + 1;
}

void require_image(const OpCall& call, const Tensor& x, size_t spatial_rank) {
  call.require_rank(x, first_spatial_axis + spatial_rank,
                    spatial_rank == 1 ? "[n, channels, length]" : "[n, channels, height, width]");
}

std::vector<int64_t> positive_per_axis(OpCall& call, const std::string& what, const PerAxis& option,
                                       const Tensor& x) {
  return per_axis(call, what, option, x, 1);
}

std::vector<int64_t> padding_per_axis(OpCall& call, const std::string& what, const PerAxis& option,
                                      const Tensor& x) {
  return per_axis(call, what, option, x, 0);
}

}  // namespace graft::detail
