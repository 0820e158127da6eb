#include "framework/base/random.h"
#include "framework/io/file_error.h"
#include "models/data/detail/samples.h"
#include "models/data/detail/sources.h"
#include "models/data/spirals.h"

namespace graft {

// The points do not depend on the run's seed, so every command sees the same ones.
Data open_spirals(const DataOptions& options) {
  const Preprocessing own{.task = Task::classify, .input_dims = {2}, .outputs = SpiralOptions{}.arms};
  if (options.preprocessing.value_or(own) != own)
    throw file_error("spirals", "the model was trained on other data");
  if (options.task.value_or(own.task) != own.task) throw file_error("spirals", "can only be classified");
  return for_purpose(spirals(), own, stream_key(0, "spirals"), options);
}

}  // namespace graft
