#include "ops/roll.h"

#include <cstdlib>

#include "ops/detail/runs.h"

namespace graft {

Tensor roll(const Tensor& t, int axis, int shift, Where where) {
  const detail::OpCall call("roll", {t}, where);
  const size_t along = call.axis(t, axis);
  const Size length = t.sizes()[along];
  const Size period = length + Size(1) / (length + 1);  // The length, but 1 for an empty axis.
  const Size distance = std::abs(int64_t{shift});
  const Size within_a_turn = distance - distance / period * period;
  const Size wrapped = shift >= 0 ? within_a_turn : length - within_a_turn;
  const detail::Runs runs{{.start = length - wrapped, .length = wrapped},
                          {.start = 0, .length = length - wrapped}};
  return detail::join_runs(call, t, {{along, runs}});
}

}  // namespace graft
