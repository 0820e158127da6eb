#include "models/train/announce_batches.h"

#include <algorithm>

namespace graft {
namespace {

// So many steps meet about all the sizes of a longer run.
constexpr int64_t most_steps_announced = 512;

}  // namespace

void announce_batches(Routine& routine, Inputs& inputs, Sampler& sampler, int64_t first_step,
                      int64_t end_step) {
  const Dataset& data = sampler.data();
  if (data.reads_ahead() || std::ranges::count(data.fields(), sequence_field("x")) == 0) return;
  for (int64_t step = first_step; step < std::min(end_step, first_step + most_steps_announced); ++step)
    sampler.for_each_batch(
        step, [&](const Batch& batch, int64_t /*first*/) { routine.announce(inputs.bind(batch)); });
}

}  // namespace graft
