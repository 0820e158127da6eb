#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "framework/io/array.h"
#include "models/data/array_dataset.h"
#include "models/data/open_data.h"

// What all sources share, once they have their samples as arrays.

namespace graft {

/// The most classes or distinct tokens. One stray label must not ask for a layer of gigabytes.
inline constexpr int64_t max_classes = int64_t{1} << 24;

/// Rises when the same files would be fitted in another way. A resumed run keeps a preprocessing that is
/// older.
inline constexpr int32_t fitting_revision = 1;

/// Inputs and their labels, with a row for each sample.
struct Samples {
  Array x;
  std::optional<Array> y;
};

/// The task, input dims and outputs that labelled samples call for.
Preprocessing task_and_sizes_of(const Samples& samples, std::optional<Task> task);

/// Throws unless the model takes samples of these dims.
void check_input_dims(const std::string& file, const std::vector<int64_t>& dims,
                      const Preprocessing& preprocessing);

/// The field "y", as stored. Throws unless every label is in range, or every value finite.
ArrayField checked_labels(const Array& y, const Preprocessing& preprocessing);

/// Throws unless the samples suit the preprocessing, and every number is finite and every label in range.
SharedDataset checked_dataset(const Samples& samples, const Preprocessing& preprocessing);

/// Hands out `whole` as the purpose asks: split for training, otherwise in one piece.
Data for_purpose(const SharedDataset& whole, Preprocessing preprocessing, uint64_t fingerprint,
                 const DataOptions& options);

/// Whether the model to start from keeps its head and its classes on training data with these classes. A
/// model folder does if they are its labels, and a checkpoint also if they are only some of its classes.
/// Names match as in `category_ids`.
bool keeps_classes(const DataOptions& options, const std::vector<std::string>& names);

/// One more than the largest id. Throws at an id that is negative or not below `limit`; `noun` names it.
int64_t count_ids(const Array& ids, int64_t limit, std::string_view noun);

/// `seed` is the fingerprint of whatever comes before.
uint64_t fingerprint_of(const Samples& samples, uint64_t seed = 0);
uint64_t fingerprint_of(const Array& array, uint64_t seed);
uint64_t fingerprint_of(std::span<const int64_t> dims, uint32_t checksum, uint64_t seed);

}  // namespace graft
