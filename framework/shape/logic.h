#pragma once

#include <array>
#include <functional>
#include <span>

#include "framework/ir/access.h"
#include "framework/shape/einsum_spec.h"
#include "framework/shape/shape.h"

namespace graft::shape {

/// How the shapes of a result and its operands relate. Each row either broadcasts or follows a spec.
struct Logic {
  std::shared_ptr<const EinsumSpec> spec;  ///< Without one, all rows broadcast.
  bool batch_broadcasts = true;
  /// An assignment's left side may be larger or smaller than what its operands broadcast to.
  bool result_is_free = false;

  /// "." is pointwise, "@" composes, "T" transposes, and anything else is an einsum spec.
  static Logic parse(const std::string& source);
  bool broadcasts(size_t row) const { return spec == nullptr || (row == 0 && batch_broadcasts); }
};

/// The rows of a shape, in stored order.
inline constexpr std::array<OpenRow OpenShape::*, 3> rows = {&OpenShape::batch, &OpenShape::output,
                                                             &OpenShape::input};
inline constexpr std::array<std::string_view, 3> row_names = {"batch", "output", "input"};

/// What the functions below throw. The solver adds names, shapes and source lines.
struct Mismatch {
  size_t member;  ///< 0 is the result, and operands count from 1.
  std::string part;
  std::string found;
  std::optional<size_t> other_member;  ///< Without one, `other_found` says what was expected.
  std::string other_part;
  std::string other_found;
  std::string verdict = "do not match";
  std::string advice;
};

/// "the input axes of 'w' (3) do not match the output axes of 'x' (4)", given the members' names.
std::string describe(const Mismatch& mismatch, const std::function<std::string(size_t member)>& name);

/// The axis that two axes are, if they can be equal. Sizes that depend on symbols are compared once bound.
std::optional<Axis> unify(const Axis& a, const Axis& b);

/// What two rows broadcast to, aligned right, if they can.
std::optional<Row> broadcast(const Row& a, const Row& b);

/// Fills in what the logic determines of each member, the result first, from what is known of the others.
void infer(const Logic& logic, std::span<OpenShape> members);

/// An iteration space, and each member's indices in it.
struct Projections {
  Sizes space;
  std::vector<std::vector<ir::Index>> indices;
};

/// The projections for members whose shapes are closed. Without any values, symbols stay symbols.
Projections project(const Logic& logic, std::span<const OpenShape> members, const SizeValues& sizes);

}  // namespace graft::shape
