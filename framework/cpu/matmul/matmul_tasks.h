#pragma once

#include <cstdint>

#include "framework/ir/code.h"
#include "framework/runtime/stage.h"

namespace graft::cpu {

/// Of a matmul with all its batch axes as one.
struct MatmulSizes {
  int64_t matrices = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
};

/// The assignment's engine is matmul.
MatmulSizes matmul_sizes(const ir::Assignment& assignment);

/// The same rectangle of the result in each of some matrices.
struct MatmulBlock {
  runtime::Slice matrices;
  runtime::Slice rows;
  runtime::Slice columns;
};

/// Cuts a matmul's result by matrices, columns and rows at once. A task is a few rows of one panel of
/// columns. Tasks are numbered down each panel, so a range of them is a few blocks, whatever its length:
///
///     0 4 8       tasks 2 to 8 are three blocks: the lower half of the first panel, all of the second, and
///     1 5 9       the top of the third
///     2 6 10
///     3 7 11
class MatmulTasks {
 public:
  /// The panels are so wide that an equal share for each of the threads is about square, and so reads least.
  MatmulTasks(const MatmulSizes& sizes, int threads);

  int64_t count() const { return sizes_.matrices * panels_ * strips_; }

  /// Takes the first block off a range that is not empty.
  MatmulBlock take_block(runtime::Slice& tasks) const;

 private:
  MatmulSizes sizes_;
  int64_t strip_rows_ = 0;
  int64_t panel_columns_ = 0;
  int64_t strips_ = 0;  // In a panel.
  int64_t panels_ = 0;  // In a matrix.
};

}  // namespace graft::cpu
