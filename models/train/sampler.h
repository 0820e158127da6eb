#pragma once

#include <optional>

#include "models/data/dataset.h"
#include "models/data/length_groups.h"
#include "models/data/sample_order.h"

namespace graft {

struct SamplerOptions {
  int64_t batch = 32;
  int64_t accumulate = 1;  ///< Batches in a step.
  bool shuffle = false;
  uint64_t seed = 0;
  int rank = 0;  ///< Each batch is cut into a share for each of the ranks, and only this one's is loaded.
  int ranks = 1;
  /// Lets samples of like length go together, though they are not shuffled. Shuffled ones always do.
  bool any_order = false;
  /// The steps whose samples are sorted by length together.
  int64_t pool = LengthGroups::usual_pool;
  /// Asks for each batch to be padded as its whole step would be. Random numbers depend on the padded length.
  bool pads_as_whole_step = false;
};

/// Decides which samples each step takes, and loads them. That follows from the step's number alone, so a run
/// can go on from any step. An epoch's last step takes what is left.
class Sampler {
 public:
  /// The data set must outlive the sampler. Throws if it is empty.
  Sampler(const Dataset& data, const SamplerOptions& options);

  const Dataset& data() const { return *data_; }
  /// The most samples of a batch that any rank takes.
  int64_t largest_share() const { return (batch_size_ - 1) / ranks_ + 1; }
  /// From now on, hands out each share in parts of at most so many samples, which are asked to be
  /// padded as the whole share would be.
  void cut_into_parts(int64_t samples) { part_size_ = samples; }
  int64_t part_size() const { return part_size_; }

  bool accumulates() const { return step_size_ > batch_size_ || part_size_ < largest_share(); }
  int64_t steps_per_epoch() const { return (order_.size - 1) / step_size_ + 1; }

  // Steps count from 0, through all epochs.

  int64_t epoch(int64_t step) const { return step / steps_per_epoch(); }
  /// How many of its epoch's samples come before the step.
  int64_t position(int64_t step) const { return step % steps_per_epoch() * step_size_; }
  int64_t samples(int64_t step) const;
  /// The sum of `Dataset::length_of` over the samples of all ranks.
  int64_t total_length(int64_t step);

  /// Calls `use(batch, first)` on this rank's share of each batch of the step, unless that is empty. `first`
  /// is where it starts among the step's samples.
  template <class Use>
  void for_each_batch(int64_t step, const Use& use) {
    for (int64_t first = 0; first < samples(step); first += batch_size_) {
      const Range own = share(step, first);
      for (int64_t done = 0; done < own.count; done += part_size_) {
        const Batch& batch = load(step, own, done);
        if (done == 0 && data_->reads_ahead()) announce_batch_after(step, first);
        use(batch, own.first + done);
      }
    }
  }

  /// Calls `use(batch)` on each batch of the first epoch.
  template <class Use>
  void for_each_batch(const Use& use) {
    for (int64_t step = 0; step < steps_per_epoch(); ++step)
      for_each_batch(step, [&](const Batch& batch, int64_t /*first*/) { use(batch); });
  }

  /// This rank's share of the step's first batch or, if that is empty, the step's first sample to stand in
  /// for it. It is valid until the next is loaded.
  const Batch& load(int64_t step);

 private:
  /// Of a step's samples.
  struct Range {
    int64_t first = 0;
    int64_t count = 0;
  };
  Range share(int64_t step, int64_t batch_start) const;
  /// Puts their numbers in `samples_`.
  void choose(int64_t step, Range range);
  int64_t longest_in(int64_t step, Range range);
  /// The part of the share that follows so many of its samples.
  const Batch& load(int64_t step, Range share, int64_t done);
  void announce_batch_after(int64_t step, int64_t batch_start);

  const Dataset* data_;
  int rank_;
  int ranks_;
  bool pads_as_whole_step_;
  SampleOrder order_;
  int64_t batch_size_;
  int64_t part_size_ = batch_size_;
  int64_t step_size_;                   ///< The samples in all of a step's batches.
  std::optional<LengthGroups> groups_;  ///< Only if the samples have lengths.
  std::vector<int64_t> samples_;
  Batch batch_;
};

}  // namespace graft
