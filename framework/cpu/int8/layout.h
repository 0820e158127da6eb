#pragma once

#include <cstdint>

/// The order of the bytes of quantised matrices. A *row* runs along the depth, for B as for A.
///
/// A *step* is four bytes of a row, which one instruction multiplies by four others and adds up. A block of
/// 64 values is 16 steps, and step s has its values s, s + 16, s + 32 and s + 48. Both operands have that
/// order, so their product is the same, and it takes no shuffles to make.
///
/// A's bytes are signed, and lie row by row. The instructions want B's unsigned, so they have a *zero point*
/// added. They lie in *panels* of 16 rows, with a cache line for each step:
///
///     the zero point, in all 64 bytes
///     step 0 of row 0, step 0 of row 1, ..., step 0 of row 15
///     step 1 of row 0, step 1 of row 1, ..., step 1 of row 15
namespace graft::cpu::int8 {

inline constexpr int64_t step_bytes = 4;
inline constexpr int64_t panel_rows = 16;
inline constexpr int64_t panel_step_bytes = panel_rows * step_bytes;

/// For values in [-levels, levels]. It is even, so that adding it does not change which way a tie rounds.
constexpr int zero_point(int levels) { return levels / 2 * 2 + 2; }

}  // namespace graft::cpu::int8
