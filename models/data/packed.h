#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/data/dataset.h"

namespace graft {

struct PackingOptions {
  /// The field of the tokens: i32 of one varying dim, padded on the right.
  std::string tokens = "x";
  /// A field like it, with 0 for padding. Without one, `Dataset::length_of` tells where that starts.
  std::string mask;
  /// So many tokens, which every sample starts with, are computed once in a batch. Only for a causal model
  /// without dropout. `shared_start_of` counts them.
  int64_t shared_start = 0;
  /// The room is rounded up to one of so many sizes between two powers of 2, since each costs a plan.
  int64_t sizes_in_a_doubling = 16;
};

/// The names of the fields that `packed` adds. The first two are as in the constructor of `Packing`.
struct PackingFields {
  explicit PackingFields(const std::string& tokens)
      : slots(tokens + "_slots"), places(tokens + "_places"), start(tokens + "_start") {}

  std::string slots;
  std::string places;
  std::string start;  ///< The shared tokens, only if there are any.
};

/// The same samples, with further fields that say where each token goes when the padding is taken out.
/// `Inputs::packing` makes a `Packing` of them.
SharedDataset packed(SharedDataset data, const PackingOptions& options = {});

/// How many tokens all samples start with. They must have a `length_of`.
int64_t shared_start_of(const Dataset& data, const std::string& tokens = "x");

/// Leaves out those that `packed` added.
std::vector<Field> without_packing(std::vector<Field> fields);

}  // namespace graft
