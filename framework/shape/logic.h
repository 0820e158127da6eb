#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "framework/ir/access.h"
#include "framework/shape/einsum_spec.h"
#include "framework/shape/mismatch.h"
#include "framework/shape/shape.h"

namespace graft::shape {

/// The rows of a shape, in stored order. A "row" that is a number is a position in these.
inline constexpr std::array<OpenRow OpenShape::*, 3> rows = {&OpenShape::batch, &OpenShape::output,
                                                             &OpenShape::input};
inline constexpr std::array<std::string_view, 3> row_names = {"batch", "output", "input"};
inline constexpr size_t batch_row = 0;

inline OpenRow& row_of(OpenShape& shape, size_t row) { return shape.*rows.at(row); }
inline const OpenRow& row_of(const OpenShape& shape, size_t row) { return shape.*rows.at(row); }

/// The *members* of a logic are the result and then its operands.
inline constexpr size_t result_member = 0;
inline constexpr size_t first_operand = 1;

/// One row of a member, for a message.
Blamed blame_row(std::span<const OpenShape> members, size_t member, size_t row);

/// How the shapes of a result and its operands relate. Each row either broadcasts or follows a spec.
struct Logic {
  std::shared_ptr<const EinsumSpec> spec;  ///< Without one, all rows broadcast.
  bool batch_broadcasts = true;
  /// An assignment's left side may be larger or smaller than what its operands broadcast to.
  bool result_is_free = false;

  /// "." is pointwise, "@" composes, "T" transposes, and anything else is an einsum spec.
  static Logic parse(const std::string& source);
  bool broadcasts(size_t row) const { return spec == nullptr || (row == batch_row && batch_broadcasts); }
};

/// The axis that two axes are, if they can be equal. Sizes that depend on symbols are compared once bound.
std::optional<Axis> unify(const Axis& a, const Axis& b);

/// What two rows broadcast to, aligned right, if they can.
std::optional<Row> broadcast(const Row& a, const Row& b);

/// What one row of the members from `first` on broadcasts to. Throws Mismatch.
Row broadcast_members(std::span<const OpenShape> members, size_t row, size_t first);

/// Fills in what the logic determines of each member from what is known of the others. Throws Mismatch.
void infer(const Logic& logic, std::span<OpenShape> members);

/// An iteration space, and each member's indices in it.
struct Projections {
  Sizes space;
  std::vector<std::vector<ir::Index>> indices;
};

/// The projections for members whose shapes are closed. Without any values, symbols stay symbols.
/// Throws Mismatch if the symbols' values make one.
Projections project(const Logic& logic, std::span<const OpenShape> members, const SizeValues& sizes);

}  // namespace graft::shape
