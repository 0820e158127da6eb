#pragma once

#include <cstdint>
#include <vector>

#include "framework/io/array.h"
#include "models/data/dataset.h"

namespace graft {

/// Records of tokens, one after another.
struct TokenRecords {
  Array ids;
  std::vector<int64_t> starts;  ///< Of each record, and then the end of the last.
  std::vector<bool> is_learnt;  ///< For each id. Empty if the records are prompts.
};

/// The fields are those that open_data.h lists for records. No batch is padded beyond `context`.
SharedDataset record_dataset(TokenRecords records, int64_t context);

}  // namespace graft
