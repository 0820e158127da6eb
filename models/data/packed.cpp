#include "models/data/packed.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <utility>

#include "framework/base/error.h"
#include "framework/base/rounding.h"
#include "framework/base/text.h"
#include "models/data/text/padded_lengths.h"

namespace graft {
namespace {

constexpr int32_t no_token = -1;

// The name of its varying dim. Throws unless the field is a sequence of integers.
std::string length_name_of(const Dataset& data, const std::string& name) {
  const Field field = Batch(data)[name].field;
  if (field != sequence_field(name, field.varying_name))
    throw Error(text("packing needs the field '", name, "' to be integers of one varying dim"));
  return field.varying_name;
}

class PackedDataset final : public Dataset {
 public:
  PackedDataset(SharedDataset data, const PackingOptions& options)
      : data_(std::move(data)),
        options_(options),
        names_(options.tokens),
        length_name_(length_name_of(*data_, options.tokens)) {
    if (options.shared_start < 0 || options.sizes_in_a_doubling < 1)
      throw Error("packing needs a shared_start of at least 0, and sizes_in_a_doubling of at least 1");
    if (!options.mask.empty() && length_name_of(*data_, options.mask) != length_name_)
      throw Error(
          text("the mask '", options.mask, "' must have the varying_name of '", options.tokens, '\''));
    if (options.mask.empty() && size() > 0 && length_of(0) == 0)
      throw Error("packing needs a mask, or a data set that has length_of");
  }

  int64_t size() const override { return data_->size(); }
  int64_t length_of(int64_t sample) const override { return data_->length_of(sample); }
  bool reads_ahead() const override { return data_->reads_ahead(); }
  void read_ahead(std::span<const int64_t> samples) const override { data_->read_ahead(samples); }

  std::vector<Field> fields() const override {
    std::vector<Field> all = data_->fields();
    all.push_back(sequence_field(names_.slots, options_.tokens + "_room"));
    all.push_back(sequence_field(names_.places, length_name_));
    if (options_.shared_start > 0) all.push_back(sequence_field(names_.start, options_.tokens + "_shared"));
    return all;
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override {
    data_->fill(batch, samples, key);
    const int64_t length = batch[options_.tokens].dims.at(1);
    const std::span<int32_t> places = batch.ints(names_.places, {length});
    const int64_t tokens = number_tokens(batch, samples, places);
    if (options_.shared_start > 0) share_start(batch, places);

    // The padding looks up the first place, so there is one even without tokens.
    const int64_t least_room = divide_up(std::max<int64_t>(tokens, 1), std::max<int64_t>(batch.size(), 1));
    const int64_t room = std::min(length, round_size(least_room, options_.sizes_in_a_doubling));
    const std::span<int32_t> slots = batch.ints(names_.slots, {room});
    std::ranges::fill(slots, no_token);
    // Backwards, so that a shared token is left with the first sample's slot.
    for (int64_t slot = std::ssize(places) - 1; slot >= 0; --slot) {
      if (places[slot] != no_token) slots[places[slot]] = static_cast<int32_t>(slot);
    }
  }

 private:
  // Gives each token that is to be computed the next place, and returns how many there are.
  int64_t number_tokens(const Batch& batch, std::span<const int64_t> samples,
                        std::span<int32_t> places) const {
    const int64_t length = batch[options_.tokens].dims[1];
    const FieldValues* const mask = options_.mask.empty() ? nullptr : &batch[options_.mask];
    int32_t next = 0;
    for (int64_t row = 0; row < batch.size(); ++row) {
      const int64_t own_length = length_of(samples[row]);
      for (int64_t position = 0; position < length; ++position) {
        const int64_t slot = row * length + position;
        const bool is_token = mask != nullptr ? mask->ints.at(slot) != 0 : position < own_length;
        const bool is_shared = position < options_.shared_start;
        if (is_shared && !is_token) refuse_start();
        places[slot] = is_token && (row == 0 || !is_shared) ? next++ : no_token;
      }
    }
    return next;
  }

  // Leads every sample's start to the first one's, which has the first places.
  void share_start(Batch& batch, std::span<int32_t> places) const {
    const int64_t shared = options_.shared_start;
    const std::span<int32_t> starts = batch.ints(names_.start, {shared});
    const std::span<const int32_t> tokens = batch[options_.tokens].ints;
    const int64_t length = batch[options_.tokens].dims[1];
    for (int64_t row = 0; row < batch.size(); ++row) {
      if (length < shared) refuse_start();
      const std::span<const int32_t> start = tokens.subspan(row * length, shared);
      if (!std::ranges::equal(start, tokens.first(shared))) refuse_start();
      std::ranges::copy(start, starts.subspan(row * shared).begin());
      const std::span<int32_t> start_places = places.subspan(row * length, shared);
      std::iota(start_places.begin(), start_places.end(), 0);
    }
  }

  [[noreturn]] void refuse_start() const {
    throw Error(text("shared_start is ", options_.shared_start, ", but the samples of '", options_.tokens,
                     "' do not all start with the same so many tokens"));
  }

  SharedDataset data_;
  PackingOptions options_;
  PackingFields names_;
  std::string length_name_;
};

}  // namespace

SharedDataset packed(SharedDataset data, const PackingOptions& options) {
  if (!data) throw Error("there is no data set to pack");
  return std::make_shared<PackedDataset>(std::move(data), options);
}

int64_t shared_start_of(const Dataset& data, const std::string& tokens) {
  Batch one(data);
  std::vector<int32_t> start;
  for (int64_t sample = 0; sample < data.size(); ++sample) {
    one.load({&sample, 1});
    const std::vector<int32_t>& padded = one[tokens].ints;
    const auto own = std::span(padded).first(std::min(data.length_of(sample), std::ssize(padded)));
    if (sample == 0) start.assign(own.begin(), own.end());
    start.erase(std::ranges::mismatch(start, own).in1, start.end());
    if (start.empty()) break;
  }
  return std::ssize(start);
}

std::vector<Field> without_packing(std::vector<Field> fields) {
  std::vector<std::string> added;
  for (const Field& field : fields) {
    const PackingFields names(field.name);
    added.insert(added.end(), {names.slots, names.places, names.start});
  }
  std::erase_if(fields, [&](const Field& field) { return std::ranges::count(added, field.name) > 0; });
  return fields;
}

}  // namespace graft
