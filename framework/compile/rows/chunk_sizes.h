#pragma once

#include <cstdint>

namespace graft::compile {

/// Which products `chunk_wide_rows` takes, and how many of their rows at a time.
struct ChunkSizes {
  /// A narrower result takes no more memory than a hidden layer.
  int64_t fewest_columns = 2048;
  /// Each chunk reads all of the weight from memory, and enough rows must share that cost.
  int64_t rows = 256;
  /// A chunk has more rows if that many elements hold them: 16 MB are not worth saving.
  int64_t elements = int64_t{1} << 22;

  /// For a product with so many columns, of rows with so many inputs.
  bool is_wide(int64_t columns, int64_t inputs) const {
    // An MLP's hidden layer is about 4 times as wide as its input. A vocabulary is far wider.
    constexpr int64_t fewest_columns_for_input = 6;
    return columns >= fewest_columns && columns >= fewest_columns_for_input * inputs;
  }
};

}  // namespace graft::compile
