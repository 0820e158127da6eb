#include "ops/edge_padding.h"

#include "ops/detail/runs.h"

namespace graft {
namespace {

using namespace detail;

// Gives the padding before an axis of this length, the axis itself, and the padding after it.
using PaddedRuns = Runs (*)(OpCall& call, const Padding& padding, const Size& length);

Runs reflected_runs(OpCall& call, const Padding& padding, const Size& length) {
  call.require_at_most("the padding before", padding.before, length - 1);
  call.require_at_most("the padding after", padding.after, length - 1);
  return {{.start = padding.before, .length = padding.before, .step = -1},
          {.start = 0, .length = length},
          {.start = length - 2, .length = padding.after, .step = -1}};
}

Runs replicated_runs(OpCall& call, const Padding& padding, const Size& length) {
  call.require_at_least("the padded axis's size", length, 1);
  return {{.start = 0, .length = padding.before, .step = 0},
          {.start = 0, .length = length},
          {.start = length - 1, .length = padding.after, .step = 0}};
}

Tensor pad_with_runs(OpCall call, const Tensor& t, const std::vector<Padding>& paddings, PaddedRuns runs) {
  std::map<size_t, Runs> runs_of_axes;
  for (const Padding& padding : paddings) {
    const size_t along = call.axis(t, padding.axis);
    if (runs_of_axes.contains(along)) call.fail(text("axis ", padding.axis, " is named twice"));
    call.require_at_least("the padding before", padding.before, 0);
    call.require_at_least("the padding after", padding.after, 0);
    runs_of_axes[along] = runs(call, padding, t.sizes()[along]);
  }
  return join_runs(call, t, runs_of_axes);
}

}  // namespace

Tensor pad_reflect(const Tensor& t, const std::vector<Padding>& paddings, Where where) {
  return pad_with_runs({"pad_reflect", {t}, where}, t, paddings, reflected_runs);
}

Tensor pad_replicate(const Tensor& t, const std::vector<Padding>& paddings, Where where) {
  return pad_with_runs({"pad_replicate", {t}, where}, t, paddings, replicated_runs);
}

}  // namespace graft
