#include "models/train/sampler.h"

#include <algorithm>

#include "optim/option_checks.h"

namespace graft {

Sampler::Sampler(const Dataset& data, const SamplerOptions& options)
    : data_(&data),
      rank_(options.rank),
      ranks_(options.ranks),
      pads_as_whole_step_(options.pads_as_whole_step),
      order_{.size = data.size(), .seed = options.seed, .shuffle = options.shuffle},
      batch_size_(std::min(options.batch, data.size())),
      batch_(data) {
  OptionChecks("batches")
      .at_least("batch", options.batch, 1)
      .at_least("accumulate", options.accumulate, 1)
      .at_least("pool", options.pool, 1);
  if (rank_ < 0 || rank_ >= ranks_) throw Error(text("there is no rank ", rank_, " among ", ranks_));
  if (order_.size < 1) throw Error("the data set has no samples");
  const int64_t batches_in_an_epoch = (order_.size - 1) / batch_size_ + 1;
  step_size_ = batch_size_ * std::min(options.accumulate, batches_in_an_epoch);
  // A group is a whole step, so that a step has the same samples however it is cut into batches.
  if ((options.shuffle || options.any_order) && data.length_of(0) > 0)
    groups_.emplace(data, order_, step_size_, options.pool);
}

int64_t Sampler::samples(int64_t step) const { return std::min(step_size_, order_.size - position(step)); }

int64_t Sampler::total_length(int64_t step) {
  if (data_->length_of(0) == 0) return 0;
  choose(step, {.first = 0, .count = samples(step)});
  int64_t total = 0;
  for (const int64_t sample : samples_) total += data_->length_of(sample);
  return total;
}

// Where a batch does not divide, the first ranks take one sample more: 10 samples on 4 ranks are 3, 3, 2, 2.
Sampler::Range Sampler::share(int64_t step, int64_t batch_start) const {
  const int64_t size = std::min(batch_size_, samples(step) - batch_start);
  const int64_t for_each_rank = size / ranks_;
  const int64_t left_over = size % ranks_;
  const int64_t taken_before = rank_ * for_each_rank + std::min<int64_t>(rank_, left_over);
  const int64_t count = rank_ < left_over ? for_each_rank + 1 : for_each_rank;
  return {.first = batch_start + taken_before, .count = count};
}

const Batch& Sampler::load(int64_t step) {
  const Range own = share(step, 0);
  constexpr Range stand_in{.first = 0, .count = 1};
  return load(step, own.count > 0 ? own : stand_in, /*done=*/0);
}

void Sampler::choose(int64_t step, Range range) {
  samples_.resize(range.count);
  const int64_t first = position(step) + range.first;
  if (groups_) {
    groups_->fill(epoch(step), first, samples_);
  } else {
    order_.fill(epoch(step), first, samples_);
  }
}

int64_t Sampler::longest_in(int64_t step, Range range) {
  if (data_->length_of(0) == 0) return 0;
  choose(step, range);
  int64_t longest = 0;
  for (const int64_t sample : samples_) longest = std::max(longest, data_->length_of(sample));
  return longest;
}

const Batch& Sampler::load(int64_t step, Range share, int64_t done) {
  int64_t least_length = 0;
  if (pads_as_whole_step_) {
    least_length = longest_in(step, {.first = 0, .count = samples(step)});
  } else if (part_size_ < share.count) {
    least_length = longest_in(step, share);
  }
  choose(step, {.first = share.first + done, .count = std::min(part_size_, share.count - done)});
  batch_.load(samples_, order_.key(epoch(step)), least_length);
  return batch_;
}

void Sampler::announce_batch_after(int64_t step, int64_t batch_start) {
  const bool ends_step = batch_start + batch_size_ >= samples(step);
  const int64_t next_step = ends_step ? step + 1 : step;
  choose(next_step, share(next_step, ends_step ? 0 : batch_start + batch_size_));
  data_->read_ahead(samples_);
}

}  // namespace graft
