#pragma once

#include <optional>
#include <string>
#include <vector>

#include "framework/ir/code.h"

/// For passes that run a statement on some of its rows. They first make those rows its first iterator.
namespace graft::compile {

/// The axis of a node that counts its rows. Axis 1 of [2, 5, 8] has a stride of 8 and an extent of 5. Axes 0
/// and 1 together are an axis too, of extent 10.
struct RowAxis {
  int64_t stride = 1;
  int64_t extent = 1;

  bool operator==(const RowAxis&) const = default;
};

/// Flattens the statement's accesses, and gives the iterators with which one of them, `access`, walks the
/// whole axis, outermost first. One that runs past an end of the axis is cut there. Empty if there are none.
std::vector<size_t> iterators_along(ir::Assignment& statement, const ir::Access& access, RowAxis axis,
                                    const ir::Nodes& nodes);

/// Whether every index inside the access treats these iterators as the digits of one number.
bool can_merge(const ir::Access& access, const std::vector<size_t>& iterators, const ir::Extents& space);

/// Merges them into the statement's first iterator. False if an index tells them apart, or if they move an
/// access backward or along a padded or looked-up axis. The statement keeps its meaning either way.
bool merge_into_rows(ir::Assignment& statement, const std::vector<size_t>& iterators);

/// Whether the access stays in row 0 of the axis at every point.
bool stays_in_first_row(const ir::Access& access, RowAxis axis, const ir::Extents& space,
                        const ir::Nodes& nodes);

/// The axis on which the access is in row r wherever the first iterator is r, if there is one.
std::optional<RowAxis> row_axis_of(const ir::Access& access, const ir::Extents& space,
                                   const ir::Nodes& nodes);

/// Adds a temporary like the node, with `rows` on the axis.
ir::NodeId add_resized(ir::Nodes& nodes, ir::NodeId node, RowAxis axis, int64_t rows, std::string role);

/// Points a flattened access at what `add_resized` made of its node, in the same row.
void move_to_resized(ir::Access& access, RowAxis axis, ir::NodeId resized, const ir::Nodes& nodes);

/// Points a read of the statement at a dense temporary, with an axis for each of these iterators. Gives the
/// copy that fills it.
ir::Assignment copy_operand(const ir::Assignment& statement, ir::Access& read,
                            const std::vector<size_t>& iterators, ir::Nodes& nodes);

}  // namespace graft::compile
