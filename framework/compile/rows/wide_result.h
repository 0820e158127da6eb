#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "framework/compile/rows/chunk_sizes.h"
#include "framework/ir/code.h"

namespace graft::compile {

/// A product's result, with more rows than a chunk has.
struct WideResult {
  ir::NodeId node = ir::NodeId::none;
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t elements() const { return rows * columns; }
  int64_t most_rows(const ChunkSizes& sizes) const { return std::max(sizes.rows, sizes.elements / columns); }
};

/// Nothing unless the statement is a product whose result is worth taking in chunks.
std::optional<WideResult> as_wide_result(const ir::Assignment& statement, const ir::Nodes& nodes,
                                         const ChunkSizes& sizes);

}  // namespace graft::compile
