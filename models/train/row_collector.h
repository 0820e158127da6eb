#pragma once

#include "framework/runtime/communicator.h"
#include "framework/tensor/routine.h"
#include "models/train/objective.h"

namespace graft {

/// Keeps the rows of an objective's collected tensors, through one pass over a data set.
class RowCollector {
 public:
  explicit RowCollector(const std::map<std::string, Tensor>& tensors);

  /// Adds those of the routine's last run. Throws if their dims are not those of the batches before.
  void take(const Routine& routine);
  /// Hands over the rows of all ranks. All call it, and all get the same.
  Collected finish(Communicator& ranks);

 private:
  struct Rows {
    Tensor tensor;
    std::vector<int64_t> dims;  ///< The first counts the rows so far. Empty before the first batch.
    std::vector<float> floats;  ///< Only the one of the tensor's type is used.
    std::vector<int32_t> integers;
  };

  std::map<std::string, Rows> rows_;
};

}  // namespace graft
