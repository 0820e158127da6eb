#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "framework/cpu/vector/tile_program.h"

namespace graft::cpu::x64 {

/// About one vector instruction. Like a tile program's instruction, it is named by its position.
struct MicroOp {
  enum class Code : uint8_t {
    constant,
    load,
    position,
    /// These two give the 23 random bits of a uniform number, and 0 in the other lanes.
    random_in_even_lanes,
    random_in_odd_lanes,
    store,
    add,
    sub,
    mul,
    div,
    max,  ///< These two give the second argument if either is NaN.
    min,
    bit_and,
    bit_or,
    bit_xor,
    upper_half,  ///< The upper 16 bits, as an integer.
    sqrt,
    round,
    floor,
    add_integers,  ///< These three wrap around.
    sub_integers,
    mul_integers,
    max_integers,
    min_integers,
    to_float,
    to_integer,  ///< Truncates. What is out of range gives the lowest integer.
    mul_add,
    times_power_of_two,
    choose,  ///< The third argument where the first two compare as `predicate` says, else the fourth.
  };
  /// As vcmpps numbers them. Of these, only `not_equal` and `unordered` hold for NaN.
  enum class Predicate : uint8_t {
    equal = 0,
    less = 0x11,
    less_equal = 0x12,
    unordered = 3,
    not_equal = 4,
    greater_equal = 0x1d,
    greater = 0x1e
  };

  Code code = Code::constant;
  std::vector<size_t> args;
  Predicate predicate = Predicate::equal;
  uint32_t bits = 0;  ///< Of a constant.
  size_t stream = 0;
  ir::Accumulator accumulator = ir::Accumulator::set;

  bool has_stream() const {
    const bool is_random = code == Code::random_in_even_lanes || code == Code::random_in_odd_lanes;
    return is_random || code == Code::load || code == Code::position || code == Code::store;
  }

  auto operator<=>(const MicroOp&) const = default;
};

/// The program without repeated or unused values, unless it needs what only the tile interpreter has:
/// padded columns, lookups within a row that are not followed, narrow elements that lie apart, integer sums,
/// or an operation that vector/formulas-inl.h does not have.
std::optional<std::vector<MicroOp>> to_micro_ops(const TileProgram& program);

}  // namespace graft::cpu::x64
