#pragma once

#include <cstdint>
#include <vector>

#include "framework/base/copied_on_move.h"
#include "models/data/dataset.h"

namespace graft {

/// The chosen samples of another data set, in the order given.
class Subset final : public Dataset {
 public:
  /// Throws if a sample does not exist.
  Subset(SharedDataset whole, std::vector<int64_t> samples);

  int64_t size() const override { return std::ssize(chosen_); }
  std::vector<Field> fields() const override { return whole_->fields(); }
  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override;
  int64_t length_of(int64_t sample) const override { return whole_->length_of(chosen_[sample]); }
  bool reads_ahead() const override { return whole_->reads_ahead(); }
  void read_ahead(std::span<const int64_t> samples) const override;

 private:
  CopiedOnMove<SharedDataset> whole_;
  CopiedOnMove<std::vector<int64_t>> chosen_;
};

}  // namespace graft
