#pragma once

#include <cstdint>

#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/vector/tile_program.h"

namespace graft::cpu {

/// The tile interpreter's instructions that depend on where the tile is: loads, stores, positions and random
/// numbers. They take a whole tile at once where they can. A gather goes row by row, or even element by
/// element.
class TileStreams {
 public:
  /// `point` is the tile's first point, which the caller moves on. Each call leaves it as it was.
  TileStreams(const TileProgram& program, const TileOps& ops, const runtime::StageContext& context,
              int64_t* point)
      : program_(program), ops_(ops), context_(context), point_(point) {}

  /// The stream's own memory as a tile, for an instruction that may alias it.
  Tile in_place(const Stream& stream) const;
  void load(const Stream& stream, const Tile& out, TileSize size) const;
  /// `accumulate` is that of the instruction's accumulator, or null if it `accumulates_integers`.
  void store(const Instruction& instruction, TileOps::Accumulate accumulate, const Tile& value,
             TileSize size) const;
  /// For a position or a random number.
  void count(const Instruction& instruction, const Tile& out, TileSize size) const;

 private:
  /// A row or an element of a tile, counted from the tile's corner.
  struct Piece {
    int64_t row = 0;
    int64_t column = 0;
    TileSize size;
  };

  template <class Visit>
  void for_each_piece(TileSize size, int64_t columns_each, const Visit& visit) const;
  template <class Element, class Visit>
  void for_each_picked(const Stream& stream, int64_t columns, const Visit& visit) const;
  template <class Integer, class Element, class Visit>
  void for_each_picked_by(const Stream& stream, int64_t columns, const Visit& visit) const;
  int64_t address_of(const Stream& stream) const;
  template <class Element>
  Element* locate(const Stream& stream) const;
  Strided elements(const Stream& stream) const;
  NarrowStrided narrow_elements(const Stream& stream) const;
  int64_t column_stride(const Stream& stream) const { return stream.strides[program_.column_iterator]; }
  int64_t value_of(const ir::Index& index) const { return runtime::evaluate(index, point_, context_); }

  /// These two take elements that lie evenly spaced.
  void load_evenly(const Stream& stream, const Tile& out, TileSize size) const;
  void store_evenly(const Stream& stream, TileOps::Accumulate accumulate, const Tile& value,
                    TileSize size) const;
  float load_element(const Stream& stream) const;
  void pick(const Stream& stream, float* to, int64_t columns) const;
  void store_picked(const Instruction& instruction, const Tile& row, int64_t columns) const;
  void store_element(const Instruction& instruction, float value) const;
  void store_integers(const Instruction& instruction, const Tile& row, int64_t columns) const;

  const TileProgram& program_;
  const TileOps& ops_;
  const runtime::StageContext& context_;
  int64_t* point_;
};

/// The key of a random number at a point: from all its indices but the last, which is the counter.
uint64_t random_key(const Stream& stream, const int64_t* point, const runtime::StageContext& context);

/// Whether the store accumulates into an i32 node, which is done one element at a time, with a check for
/// overflow.
bool accumulates_integers(const Instruction& store, const TileProgram& program);

}  // namespace graft::cpu
