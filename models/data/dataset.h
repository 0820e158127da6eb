#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "models/data/batch.h"

namespace graft {

/// Samples that can be fetched by number. Implement it to train on data of your own:
///
///     void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override {
///       const std::span<float> x = batch.floats("x");
///       for (size_t row = 0; row < samples.size(); ++row) x[row] = heights[samples[row]];
///     }
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;

  /// What each sample consists of. Ready models read "x" and "y".
  virtual std::vector<Field> fields() const = 0;

  /// Writes every field of these samples, one row each, into the batch. `Batch::load` calls it, with
  /// numbers that are in range. Draw any randomness from `random_bits(key, sample)`: a sample then looks
  /// the same whatever batch it is in, and a resumed run repeats an unbroken one.
  virtual void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const = 0;

  /// For sequences that are padded to the longest in their batch: the length of each, which is at least 1.
  /// Training then puts samples of like length together.
  virtual int64_t length_of(int64_t /*sample*/) const { return 0; }

  /// For samples that are read from a disk. If it says so, `read_ahead` is told of each batch before the
  /// batch ahead of it is used. That is only a hint, and must not wait.
  virtual bool reads_ahead() const { return false; }
  virtual void read_ahead(std::span<const int64_t> /*samples*/) const {}
};

using SharedDataset = std::shared_ptr<const Dataset>;

/// Throws unless the data set has all these samples.
void require_samples(const Dataset& data, std::span<const int64_t> samples);

}  // namespace graft
