#pragma once

#include <cstdint>
#include <utility>

#include "framework/ir/expr.h"

/// `select(marks[r], table[r, k], 0)`: an element of a table that counts only in the rows that are marked.
namespace graft::ir {

inline Expr marked_load(Access mark, Access element) {
  return call(Op::select, load(std::move(mark)), load(std::move(element)), constant(0));
}

inline bool is_marked_load(const Expr& expr) {
  return expr.op == Op::select && expr.condition().is_load() && expr.if_true().is_load() &&
         expr.if_false().is_constant(0);
}

/// Whether it pays to ask a mark for each row, so as not to fetch the row: the table is too large for a
/// core's cache, and a row takes longer to fetch than a call.
inline bool is_worth_marking(int64_t rows, int64_t columns) {
  constexpr int64_t fewest_elements = 1 << 19;
  constexpr int64_t fewest_columns = 128;
  return columns >= fewest_columns && rows * columns >= fewest_elements;
}

}  // namespace graft::ir
