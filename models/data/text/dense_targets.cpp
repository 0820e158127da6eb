#include "models/data/text/dense_targets.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "models/data/text/padded_lengths.h"
#include "models/data/token_windows.h"

namespace graft {
namespace {

// A row of logits costs about a quarter of what a token does, so sparing these pays for another plan.
constexpr int64_t rows_for_a_plan = 5 * tokens_for_a_plan;

class DenseTargets final : public Dataset {
 public:
  explicit DenseTargets(SharedDataset records) : records_(std::move(records)) {}

  int64_t size() const override { return records_->size(); }
  std::vector<Field> fields() const override { return records_->fields(); }
  int64_t length_of(int64_t sample) const override { return records_->length_of(sample); }
  bool reads_ahead() const override { return records_->reads_ahead(); }
  void read_ahead(std::span<const int64_t> samples) const override { records_->read_ahead(samples); }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override {
    records_->fill(batch, samples, key);
    const int64_t spare = std::ranges::count(batch["rows_y"].ints, padding_target);
    if (spare < rows_for_a_plan) return;

    const FieldValues rows = batch["rows"];
    const FieldValues targets = batch["rows_y"];
    const int64_t spared = spare - spare % rows_for_a_plan;
    const int64_t room = std::max<int64_t>(rows.dims[1] - spared / batch.size(), 1);
    const std::span<int32_t> dense_rows = batch.ints("rows", {room});
    const std::span<int32_t> dense_targets = batch.ints("rows_y", {room});
    std::ranges::fill(dense_targets, padding_target);
    size_t next = 0;
    for (size_t listed = 0; listed < targets.ints.size(); ++listed) {
      if (targets.ints[listed] == padding_target) continue;
      dense_rows[next] = rows.ints[listed];
      dense_targets[next++] = targets.ints[listed];
    }
  }

 private:
  SharedDataset records_;
};

}  // namespace

bool lists_targets(const Dataset& data) {
  const std::vector<Field> fields = data.fields();
  const auto has_list = [&](const char* name) {
    return std::ranges::count(fields, sequence_field(name, "learnt")) > 0;
  };
  return has_list("rows") && has_list("rows_y");
}

SharedDataset with_dense_targets(SharedDataset records) {
  return std::make_shared<DenseTargets>(std::move(records));
}

}  // namespace graft
