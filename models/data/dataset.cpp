#include "models/data/dataset.h"

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft {

void require_samples(const Dataset& data, std::span<const int64_t> samples) {
  const int64_t available = data.size();
  for (const int64_t sample : samples) {
    if (sample < 0 || sample >= available)
      throw Error(text("a data set of ", available, " has no sample ", sample));
  }
}

}  // namespace graft
