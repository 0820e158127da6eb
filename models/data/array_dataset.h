#pragma once

#include <optional>
#include <string>
#include <vector>

#include "framework/io/array.h"
#include "models/data/dataset.h"
#include "models/data/preprocessing.h"

namespace graft {

/// A field whose values are an array with one row for each sample.
struct ArrayField {
  std::string name;
  Array values;
  std::optional<ElementType> type;           ///< By default i32 for integers, otherwise f32.
  std::optional<std::vector<int64_t>> dims;  ///< Of one sample, to reshape the rows.
  Scaling scaling;                           ///< Applied to f32 values as a batch is filled.
  /// In its place, one for each value of a sample. They are applied in f64, so large values keep their
  /// digits.
  std::vector<Scaling> column_scalings;
};

/// A data set over arrays in memory or in mapped files. Throws unless they have equally many rows.
///
///     array_dataset({{"x", Array(points, {n, 2})}, {"y", Array(labels, {n})}})
SharedDataset array_dataset(std::vector<ArrayField> fields);

}  // namespace graft
