#include "models/train/sampler.h"

#include <algorithm>

#include "optim/option_checks.h"

namespace graft {

Sampler::Sampler(const Dataset& data, const SamplerOptions& options)
    : rank_(options.rank),
      ranks_(options.ranks),
      order_{data.size(), options.seed, options.shuffle},
      batch_size_(std::min(options.batch, data.size())),
      batch_(data) {
  OptionChecks("batches").at_least("batch", options.batch, 1).at_least("accumulate", options.accumulate, 1);
  if (rank_ < 0 || rank_ >= ranks_) throw Error(text("there is no rank ", rank_, " among ", ranks_));
  if (order_.size < 1) throw Error("the data set has no samples");
  step_size_ = batch_size_ * std::min(options.accumulate, (order_.size - 1) / batch_size_ + 1);
}

int64_t Sampler::samples(int64_t step) const { return std::min(step_size_, order_.size - position(step)); }

// The first ranks take one sample more.
Sampler::Range Sampler::share(int64_t step, int64_t batch_start) const {
  const int64_t size = std::min(batch_size_, samples(step) - batch_start);
  const auto start_of = [&](int64_t rank) { return rank * (size / ranks_) + std::min(rank, size % ranks_); };
  return {batch_start + start_of(rank_), start_of(rank_ + 1) - start_of(rank_)};
}

const Batch& Sampler::load(int64_t step) {
  const Range own = share(step, 0);
  return load(step, own.count > 0 ? own : Range{0, 1});
}

const Batch& Sampler::load(int64_t step, Range range) {
  samples_.resize(range.count);
  order_.fill(epoch(step), position(step) + range.first, samples_);
  batch_.load(samples_, order_.key(epoch(step)));
  return batch_;
}

}  // namespace graft
