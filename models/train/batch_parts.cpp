#include "models/train/batch_parts.h"

#include <algorithm>
#include <ranges>

#include "framework/base/text.h"
#include "models/data/packed.h"
#include "optim/split_loss.h"

namespace graft {
namespace {

// The fields whose varying dims are the samples' own, and no room for a list that runs through the batch.
std::vector<Field> padded_fields(const Dataset& data) {
  std::vector<Field> fields = without_packing(data.fields());
  std::erase_if(
      fields, [](const Field& field) { return !has_varying_dims(field) || field.varying_name == "learnt"; });
  return fields;
}

// A loss may count padding, and dropout depends on it. So a part must have the dims of its whole batch, and a
// data set that heeds `Batch::least_length` gives any sample those of the longest. This names a field that
// does not, or is empty.
std::string field_padded_anew(const Dataset& data) {
  constexpr int64_t most_probes = 32;
  const std::vector<Field> fields = padded_fields(data);
  if (fields.empty()) return "";
  const std::vector<int64_t> by_length = longest_samples(data, data.size());
  Batch longest(data);
  longest.load({&by_length.front(), 1});
  Batch other(data);
  const int64_t probes = std::min(most_probes, data.size() - 1);
  for (int64_t probe = 1; probe <= probes; ++probe) {
    const int64_t sample = by_length[(data.size() - 1) * probe / probes];
    other.load({&sample, 1}, /*key=*/0, data.length_of(by_length.front()));
    for (const Field& field : fields) {
      if (other[field.name].dims != longest[field.name].dims) return field.name;
    }
  }
  return "";
}

}  // namespace

bool has_varying_dims(const Field& field) { return std::ranges::count(field.dims, Field::varying) > 0; }
bool has_varying_sizes(const Dataset& data) { return std::ranges::any_of(data.fields(), has_varying_dims); }

std::vector<int64_t> longest_samples(const Dataset& data, int64_t count) {
  std::vector<int64_t> longest(count);
  const auto is_longer = [&](int64_t a, int64_t b) { return data.length_of(a) > data.length_of(b); };
  std::ranges::partial_sort_copy(std::views::iota(int64_t{0}, data.size()), longest, is_longer);
  return longest;
}

std::string obstacle_to_parts(const Objective& objective, const Dataset& data) {
  const std::vector<Tensor> statistics = staged_state(objective.loss);
  if (!statistics.empty())
    return text('\'', statistics.front().name(), "' follows from the whole batch, as in a batch norm");
  const SplitLoss split(objective.loss);
  if (!split.obstacle().empty()) return "the samples may affect each other in " + split.obstacle();
  if (objective.count && std::ranges::any_of(split.terms(), &SplitLoss::Term::takes_given_count))
    return "only its count says that the loss is a mean";
  const std::string field = field_padded_anew(data);
  if (!field.empty()) return text("the data set does not pad '", field, "' to Batch::least_length");
  return "";
}

}  // namespace graft
