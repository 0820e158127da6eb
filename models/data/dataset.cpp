#include <graft/base/error.h>
#include <graft/base/text.h>
#include <graft/models/data/dataset.h>

namespace graft {

void require_samples(const Dataset& data, std::span<const int64_t> samples) {
  const int64_t available = data.size();
  for (const int64_t sample : samples) {
    if (sample < 0 || sample >= available)
      throw Error(text("a data set of ", available, " has no sample ", sample));
  }
}

}  // namespace graft
