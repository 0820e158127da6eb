#include "models/data/tables/sparse_rows.h"

#include <array>
#include <memory>
#include <span>
#include <utility>

#include "framework/io/bytes.h"
#include "framework/io/records.h"
#include "models/data/detail/samples.h"

namespace graft {
namespace {

std::span<const SparseRows::Cell> cells_of(const SparseRows& rows, int64_t row) {
  return std::span(rows.cells).subspan(row * rows.columns, rows.columns);
}

class SparseDataset final : public Dataset {
 public:
  SparseDataset(SparseRows rows, SharedDataset labels) : rows_(std::move(rows)), labels_(std::move(labels)) {}

  int64_t size() const override { return rows_.rows; }

  std::vector<Field> fields() const override {
    std::vector<Field> fields = labels_ ? labels_->fields() : std::vector<Field>{};
    fields.insert(fields.begin(), Field{.name = "x", .dims = {rows_.inputs}});
    return fields;
  }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override {
    std::span<float> inputs = batch.floats("x");
    for (const int64_t sample : samples) {
      for (const SparseRows::Cell& cell : cells_of(rows_, sample)) inputs[cell.input] = cell.value;
      inputs = inputs.subspan(rows_.inputs);
    }
    if (labels_) labels_->fill(batch, samples, key);
  }

 private:
  SparseRows rows_;
  SharedDataset labels_;
};

}  // namespace

uint64_t fingerprint_of(const SparseRows& rows) {
  uint32_t checksum = 0;
  int64_t done = 0;
  const auto add_zeros_up_to = [&](int64_t position) {
    if (position > done) checksum = extend_crc32c_by_zeros(checksum, (position - done) * sizeof(float));
  };
  for (int64_t row = 0; row < rows.rows; ++row) {
    for (const SparseRows::Cell& cell : cells_of(rows, row)) {
      const int64_t position = row * rows.inputs + cell.input;
      add_zeros_up_to(position);
      checksum = extend_crc32c(checksum, bytes_of(cell.value));
      done = position + 1;
    }
  }
  add_zeros_up_to(rows.rows * rows.inputs);
  return fingerprint_of(std::array{rows.rows, rows.inputs}, checksum, 0);
}

SharedDataset sparse_dataset(SparseRows rows, SharedDataset labels) {
  return std::make_shared<SparseDataset>(std::move(rows), std::move(labels));
}

}  // namespace graft
