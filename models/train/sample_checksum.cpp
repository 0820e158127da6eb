#include "models/train/sample_checksum.h"

#include "framework/base/random.h"
#include "framework/io/bytes.h"
#include "framework/io/records.h"
#include "models/train/sampler.h"

namespace graft {
namespace {

// They keep a run from waiting long for its first step.
constexpr int64_t most_bytes = int64_t{256} << 20;
constexpr int64_t most_samples = int64_t{1} << 20;
// Checkpoints hold these checksums, so the order in which they take the samples must not change.
constexpr int64_t pool_in_stored_checksums = 64;

}  // namespace

uint64_t sample_checksum(const Dataset& data, int64_t batch) {
  Sampler sampler(data, {.batch = batch, .shuffle = true, .pool = pool_in_stored_checksums});
  uint64_t checksum = 0;
  int64_t bytes = 0;
  for (int64_t step = 0; step < sampler.steps_per_epoch(); ++step) {
    if (bytes >= most_bytes || sampler.position(step) >= most_samples) break;
    for (const FieldValues& values : sampler.load(step).fields()) {
      checksum = random_bits(checksum, crc32c(as_chars(values.bytes())));
      bytes += std::ssize(values.bytes());
    }
  }
  return checksum;
}

}  // namespace graft
