#include "models/data/text/token_records.h"

#include <algorithm>
#include <map>
#include <utility>

#include "models/data/text/padded_lengths.h"
#include "models/data/token_windows.h"

namespace graft {
namespace {

class RecordDataset final : public Dataset {
 public:
  RecordDataset(TokenRecords records, int64_t context) : records_(std::move(records)) {
    std::vector<int64_t> own_lengths(size());
    for (int64_t sample = 0; sample < size(); ++sample) own_lengths[sample] = length_of(sample);
    lengths_ = padded_lengths(own_lengths, {.limit = context});
    if (has_labels()) count_learnt_rows();
  }

  int64_t size() const override { return std::ssize(records_.starts) - 1; }

  std::vector<Field> fields() const override {
    if (!has_labels()) return {sequence_field("x")};
    return {sequence_field("x"), sequence_field("y"), sequence_field("rows", "learnt"),
            sequence_field("rows_y", "learnt")};
  }

  // A record's last token is only a target.
  int64_t length_of(int64_t sample) const override {
    const int64_t tokens = records_.starts[sample + 1] - records_.starts[sample];
    return has_labels() ? tokens - 1 : tokens;
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    int64_t longest = batch.least_length();
    for (const int64_t sample : samples) longest = std::max(longest, length_of(sample));
    const int64_t length = padded_length(longest);
    const std::span<int32_t> x = batch.ints("x", {length});
    for (size_t row = 0; row < samples.size(); ++row)
      records_.ids.read(records_.starts[samples[row]], x.subspan(row * length, length_of(samples[row])));
    if (has_labels()) fill_targets(batch, samples, length);
  }

 private:
  bool has_labels() const { return !records_.is_learnt.empty(); }
  int64_t padded_length(int64_t length) const { return padded_to_one_of(lengths_, length); }

  int64_t targets_of(int64_t sample) const {
    const auto first_target = records_.is_learnt.begin() + records_.starts[sample] + 1;
    return std::count(first_target, first_target + length_of(sample), true);
  }

  void count_learnt_rows() {
    for (int64_t sample = 0; sample < size(); ++sample) {
      int64_t& most = learnt_rows_[padded_length(length_of(sample))];
      most = std::max(most, targets_of(sample));
    }
    int64_t most_so_far = 0;
    for (auto& [length, most] : learnt_rows_) most = most_so_far = std::max(most, most_so_far);
  }

  void fill_targets(Batch& batch, std::span<const int64_t> samples, int64_t length) const {
    const int64_t learnt = samples.empty() ? 0 : learnt_rows_.at(length);
    const std::span<int32_t> y = batch.ints("y", {length});
    const std::span<int32_t> rows = batch.ints("rows", {learnt});
    const std::span<int32_t> rows_y = batch.ints("rows_y", {learnt});
    std::ranges::fill(y, padding_target);
    std::ranges::fill(rows_y, padding_target);

    for (int64_t row = 0; row < std::ssize(samples); ++row) {
      const int64_t first_target = records_.starts[samples[row]] + 1;
      const std::span<int32_t> targets = y.subspan(row * length, length_of(samples[row]));
      records_.ids.read(first_target, targets);
      int64_t next = row * learnt;
      for (int64_t position = 0; position < std::ssize(targets); ++position) {
        if (records_.is_learnt[first_target + position]) {
          rows[next] = static_cast<int32_t>(row * length + position);
          rows_y[next++] = targets[position];
        } else {
          targets[position] = padding_target;
        }
      }
    }
  }

  TokenRecords records_;
  std::vector<int64_t> lengths_;
  /// For each padded length, the most targets of any record that fits in it. As a batch's length alone
  /// decides its room for them, that room adds no shapes to compile.
  std::map<int64_t, int64_t> learnt_rows_;
};

}  // namespace

SharedDataset record_dataset(TokenRecords records, int64_t context) {
  return std::make_shared<RecordDataset>(std::move(records), context);
}

}  // namespace graft
