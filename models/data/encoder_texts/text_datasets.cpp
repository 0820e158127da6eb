#include "models/data/encoder_texts/text_datasets.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "models/data/text/padded_lengths.h"

namespace graft {
namespace {

// Most texts are short, and even to round 13 tokens up to 14 would add 8% to their work.
constexpr int64_t text_padding_step = 1;

/// The fields "x", "mask" and "types" of some texts, with a prefix to their names.
class TextFields {
 public:
  explicit TextFields(PackedTexts texts, PaddingOptions padding = {}, std::string prefix = "")
      : texts_(std::move(texts)), prefix_(std::move(prefix)) {
    padding.limit = texts_.limit;
    padding.step = text_padding_step;
    lengths_ = padded_lengths(texts_.lengths(), padding);
  }

  const PackedTexts& texts() const { return texts_; }

  void declare(std::vector<Field>& fields) const {
    std::ranges::move(text_fields(prefix_), std::back_inserter(fields));
  }

  void fill(Batch& batch, std::span<const int64_t> samples, int64_t least_length = 0) const {
    int64_t longest = least_length;
    for (const int64_t sample : samples) longest = std::max(longest, texts_.length_of(sample));
    const int64_t length = padded_to_one_of(lengths_, longest);
    const std::span<int32_t> x = batch.ints(prefix_ + "x", {length});
    const std::span<int32_t> mask = batch.ints(prefix_ + "mask", {length});
    const std::span<int32_t> types = batch.ints(prefix_ + "types", {length});

    for (int64_t row = 0; row < std::ssize(samples); ++row) {
      const int64_t start = texts_.starts[samples[row]];
      const int64_t tokens = texts_.length_of(samples[row]);
      texts_.ids.read(start, x.subspan(row * length, tokens));
      std::fill_n(mask.begin() + row * length, tokens, 1);
      if (!texts_.types.empty())
        std::copy_n(texts_.types.begin() + start, tokens, types.begin() + row * length);
    }
  }

 private:
  PackedTexts texts_;
  std::string prefix_;
  std::vector<int64_t> lengths_;
};

class TextDataset final : public Dataset {
 public:
  TextDataset(TextFields inputs, SharedDataset labels)
      : inputs_(std::move(inputs)), labels_(std::move(labels)) {}

  int64_t size() const override { return inputs_.texts().size(); }
  int64_t length_of(int64_t sample) const override { return inputs_.texts().length_of(sample); }

  std::vector<Field> fields() const override {
    std::vector<Field> fields;
    inputs_.declare(fields);
    if (labels_) fields.push_back(labels_->fields().front());
    return fields;
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override {
    inputs_.fill(batch, samples, batch.least_length());
    if (labels_) labels_->fill(batch, samples, key);
  }

 private:
  TextFields inputs_;
  SharedDataset labels_;
};

/// One column of the pairs to match.
class MatchSide {
 public:
  using Numbering = std::unordered_map<std::string_view, int32_t>;

  /// `numbering` has the ids that texts have got so far, and borrows those that this one adds.
  MatchSide(TextFields inputs, std::string id_field, Numbering& numbering)
      : inputs_(std::move(inputs)), id_field_(std::move(id_field)) {
    const PackedTexts& texts = inputs_.texts();
    for (int64_t sample = 0; sample < texts.size(); ++sample) {
      const auto next_id = static_cast<int32_t>(numbering.size());
      ids_.push_back(numbering.try_emplace(texts.bytes_of(sample), next_id).first->second);
      longest_ = std::max(longest_, texts.length_of(sample));
    }
    constexpr double least_distinct_share = 0.9;
    const auto distinct = static_cast<double>(std::set(ids_.begin(), ids_.end()).size());
    has_many_repeats_ = distinct < least_distinct_share * static_cast<double>(texts.size());
  }

  int64_t size() const { return std::ssize(ids_); }

  // To sort by the length of texts that repeat would fill a batch with one of them, and leave no negatives.
  int64_t length_to_sort_by(int64_t sample) const {
    return has_many_repeats_ ? longest_ : inputs_.texts().length_of(sample);
  }

  void declare(std::vector<Field>& fields) const {
    inputs_.declare(fields);
    fields.push_back({.name = id_field_, .type = ElementType::i32});
  }

  void fill(Batch& batch, std::span<const int64_t> samples) const {
    inputs_.fill(batch, samples);
    std::ranges::transform(samples, batch.ints(id_field_).begin(),
                           [&](int64_t sample) { return ids_[sample]; });
  }

 private:
  TextFields inputs_;
  std::string id_field_;
  std::vector<int32_t> ids_;
  int64_t longest_ = 0;
  bool has_many_repeats_ = false;
};

class MatchDataset final : public Dataset {
 public:
  MatchDataset(MatchSide texts, MatchSide matches) : texts_(std::move(texts)), matches_(std::move(matches)) {}

  int64_t size() const override { return texts_.size(); }
  int64_t length_of(int64_t sample) const override {
    return texts_.length_to_sort_by(sample) + matches_.length_to_sort_by(sample);
  }

  std::vector<Field> fields() const override {
    std::vector<Field> fields;
    texts_.declare(fields);
    matches_.declare(fields);
    return fields;
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    texts_.fill(batch, samples);
    matches_.fill(batch, samples);
  }

 private:
  MatchSide texts_;
  MatchSide matches_;
};

}  // namespace

std::vector<Field> text_fields(const std::string& prefix) {
  std::vector<Field> fields;
  for (const char* name : {"x", "mask", "types"})
    fields.push_back(sequence_field(prefix + name, prefix + "length"));
  return fields;
}

SharedDataset text_dataset(PackedTexts texts, SharedDataset labels) {
  return std::make_shared<TextDataset>(TextFields(std::move(texts)), std::move(labels));
}

SharedDataset match_dataset(PackedTexts texts, PackedTexts matches) {
  // Each combination of two lengths is a plan. The column with more tokens gains more from finer ones.
  constexpr PaddingOptions fine{.most_lengths = 5};
  constexpr PaddingOptions coarse{.most_lengths = 3};
  const bool texts_are_longer = texts.ids.count() >= matches.ids.count();

  MatchSide::Numbering numbering;
  MatchSide first(TextFields(std::move(texts), texts_are_longer ? fine : coarse), "text_id", numbering);
  MatchSide second(TextFields(std::move(matches), texts_are_longer ? coarse : fine, "match_"), "match_id",
                   numbering);
  return std::make_shared<MatchDataset>(std::move(first), std::move(second));
}

}  // namespace graft
