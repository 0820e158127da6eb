#include "models/train/row_collector.h"

#include <algorithm>
#include <utility>

#include "framework/base/error.h"
#include "framework/parallel/collectives.h"

namespace graft {

RowCollector::RowCollector(const std::map<std::string, Tensor>& tensors) {
  for (const auto& [name, tensor] : tensors) rows_[name].tensor = tensor;
}

void RowCollector::take(const Routine& routine) {
  const auto append = [](auto& all, const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
  for (auto& [name, rows] : rows_) {
    std::vector<int64_t> dims = routine.dims(rows.tensor);
    if (!rows.dims.empty()) {
      if (!std::equal(dims.begin() + 1, dims.end(), rows.dims.begin() + 1))
        throw Error(text("the rows of the collected '", name, "' must have the same size in every batch"));
      dims.front() += rows.dims.front();
    }
    rows.dims = dims;
    if (holds_integers(rows.tensor.type())) {
      append(rows.integers, routine.integers(rows.tensor));
    } else {
      append(rows.floats, routine.floats(rows.tensor));
    }
  }
}

Collected RowCollector::finish(Communicator& ranks) {
  Collected collected;
  for (auto& [name, rows] : rows_) {
    const int64_t own_rows = rows.dims.empty() ? 0 : rows.dims.front();
    broadcast(ranks, rows.dims);  // Only the first rank is sure to have had a sample.
    rows.dims.front() = static_cast<int64_t>(sum_over_ranks(ranks, static_cast<double>(own_rows)));
    if (holds_integers(rows.tensor.type())) {
      collected.emplace(name, Array(concatenate_over_ranks(ranks, std::move(rows.integers)), rows.dims));
    } else {
      collected.emplace(name, Array(concatenate_over_ranks(ranks, std::move(rows.floats)), rows.dims));
    }
  }
  return collected;
}

}  // namespace graft
