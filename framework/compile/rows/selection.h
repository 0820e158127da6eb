#pragma once

#include <functional>
#include <optional>

#include "framework/compile/rows/row_axis.h"
#include "framework/ir/code.h"

/// What skip_unread_rows.cpp and skip_zero_rows.cpp share: rows that a slice or a gather picks.
namespace graft::compile {

/// Some of the rows on an axis. The same row may be among them twice.
///
///     x[b, 0, d]         1 row, at 0
///     x[b, j + 1, d]     4 rows, at j + 1, for j < 4
///     x[ids[j], d]       3 rows, at ids[j], for j < 3
struct Selection {
  int64_t count = 0;
  /// Where each is, with j as the first iterator.
  ir::Index position;

  bool operator==(const Selection&) const = default;
};

/// How an access keeps to a selection.
struct Selecting {
  Selection rows;
  RowAxis axis;
  /// Which of its subscripts picks the rows.
  size_t subscript = 0;
  /// The j of the selection, in the statement's iterators. It is 0 for a single row.
  ir::Index number;

  bool picks_the_same_as(const Selecting& other) const { return rows == other.rows && axis == other.axis; }
};

/// Nothing unless the access picks fewer rows than some axis has.
std::optional<Selecting> as_selecting(const ir::Access& access, const ir::Extents& space,
                                      const ir::Nodes& nodes);

/// Points the access at a node that holds only the selected rows: `x[ids[j], d]` becomes `x.rows[j, d]`.
void move_to_selected_rows(ir::Access& access, const Selecting& selecting, ir::NodeId selected,
                           const ir::Extents& space, const ir::Nodes& nodes);

/// Makes the axis, as `access` walks it, the statement's first iterator. False if the statement cannot, or
/// should not, be run on just the selected rows. `access` is a part of the statement.
bool prepare_to_select(ir::Assignment& statement, const ir::Access& access, RowAxis axis,
                       const Selection& rows, const ir::Nodes& nodes);

/// Runs a prepared statement on just these rows: `x[r, d]` becomes `x[ids[j], d]`. Accesses to nodes that
/// hold only the selected rows stay as they are.
void select_rows(ir::Assignment& statement, const Selection& rows,
                 const std::function<bool(ir::NodeId)>& holds_only_selected);

/// Appends the statement, after a dense copy of each operand that it gathers: matmuls and machine code take
/// no gathers.
void append_with_dense_operands(ir::Assignment statement, ir::Nodes& nodes, ir::Code& out);

}  // namespace graft::compile
