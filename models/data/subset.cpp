#include "models/data/subset.h"

namespace graft {

Subset::Subset(SharedDataset whole, std::vector<int64_t> samples)
    : whole_(std::move(whole)), chosen_(std::move(samples)) {
  require_samples(*whole_, chosen_);
}

void Subset::fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const {
  // The list is borrowed from the batch, so that subsets nest, serve several threads, and do not allocate.
  auto& spare = batch.spare_sample_lists_;
  if (spare.empty()) spare.emplace_back();
  std::vector<int64_t> renumbered = std::move(spare.back());
  spare.pop_back();

  renumbered.clear();
  for (const int64_t sample : samples) renumbered.push_back(chosen_[sample]);
  whole_->fill(batch, renumbered, key);
  spare.push_back(std::move(renumbered));
}

void Subset::read_ahead(std::span<const int64_t> samples) const {
  for (const int64_t sample : samples) whole_->read_ahead(std::span(&chosen_[sample], 1));
}

}  // namespace graft
