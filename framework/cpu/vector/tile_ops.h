#pragma once

#include <cstddef>
#include <cstdint>

#include "framework/base/element_type.h"
#include "framework/ir/op.h"

namespace graft::cpu {

/// Rows of whole vectors. A value that is the same along a row is one vector, with a step of 0.
struct Tile {
  float* data = nullptr;
  ptrdiff_t row_stride = 0;
  ptrdiff_t step = 0;  ///< From one vector of a row to the next.
};

/// Elements anywhere in memory.
struct Strided {
  float* data = nullptr;
  ptrdiff_t row_stride = 0;
  ptrdiff_t column_stride = 0;
};

/// The same for elements of a narrow type.
struct NarrowStrided {
  void* data = nullptr;
  ElementType type = ElementType::bf16;
  ptrdiff_t row_stride = 0;
  ptrdiff_t column_stride = 0;
};

struct TileSize {
  ptrdiff_t rows = 0;
  ptrdiff_t columns = 0;
};

/// The vector instructions of tile programs, for the best instruction set that this CPU has.
/// Only the loads, the store and `accumulate` touch memory that may end inside a vector.
struct TileOps {
  using Compute = void (*)(const Tile& out, const Tile& a, const Tile& b, const Tile& c, TileSize size);
  using Accumulate = void (*)(const Strided& out, const Tile& value, TileSize size);

  ptrdiff_t lanes;
  Compute (*compute)(ir::Op op);
  /// On tiles that hold the bits of integers. Add, sub and mul wrap around. Any other result that is no i32
  /// gives 2^30, which is far from it.
  Compute (*compute_integers)(ir::Op op);
  Compute to_float;
  Compute to_integer;  ///< As ir::to_integer does it.
  /// For set, add, mul, max and min. A stride of 0 reduces.
  Accumulate (*accumulate)(ir::Accumulator accumulator);
  void (*load)(const Tile& out, const Strided& source, TileSize size);
  /// Gives f32 or i32.
  void (*load_narrow)(const Tile& out, const NarrowStrided& source, TileSize size);
  /// Saturates integers and rounds to f16. Floats for bf16 must be rounded already.
  void (*store_narrow)(const NarrowStrided& out, const Tile& value, TileSize size);
  /// One row of `start + step * column`, as numbers or as the counters of random numbers.
  void (*count)(float* out, int64_t start, int64_t step, ptrdiff_t columns);
  void (*random)(float* out, uint64_t key, int64_t start, int64_t step, ptrdiff_t columns);
};

const TileOps& tile_ops();

}  // namespace graft::cpu
