#include "framework/shape/einsum_match.h"

#include <algorithm>
#include <iterator>

#include "framework/base/text.h"

namespace graft::shape {
namespace {

// The axes of the rows that are known, in stored order, up to the first that is not.
Row known_prefix(const OpenShape& shape) {
  Row axes;
  for (const auto row : rows) {
    if (!(shape.*row)) break;
    axes.insert(axes.end(), (shape.*row)->begin(), (shape.*row)->end());
  }
  return axes;
}

// NumPy's spelling: one row, which spans all three.
bool is_flat(const ShapePattern& pattern) { return pattern.size() == 1; }

bool has_all_rows(const OpenShape& shape) { return shape.batch && shape.input && shape.output; }

// How far past the first position the pattern reaches, leaving out one term.
Size reach(const AxisPattern& pattern, const EinsumMatch& match, const AxisPattern::Term* left_out) {
  // A negative offset pads both ends.
  Size sum = pattern.offset < 0 ? 2 * pattern.offset : pattern.offset;
  for (const auto& term : pattern.terms) {
    if (&term != left_out) sum = sum + (match.size_of(term.label) - 1) * term.scale;
  }
  return sum;
}

}  // namespace

EinsumMatch::EinsumMatch(const Logic& logic, std::span<const OpenShape> members) : logic_(logic) {
  const auto match_member = [&](size_t member) {
    const ShapePattern& pattern = logic.spec->patterns[member];
    if (is_flat(pattern)) return match_flat(member, members[member]);
    for (size_t row = 0; row < rows.size(); ++row) {
      const OpenRow& axes = row_of(members[member], row);
      if (logic.broadcasts(row) || !axes) continue;
      const size_t batch_rank = row == batch_row ? axes->size() : 0;
      match_row(pattern[row], *axes, batch_rank, blame_row(members, member, row));
    }
  };
  // Operands first, so that an error blames them before the result.
  for (size_t member = first_operand; member < members.size(); ++member) match_member(member);
  match_member(result_member);
  solve_affine_axes();
}

void EinsumMatch::match_flat(size_t member, const OpenShape& shape) {
  const RowPattern& pattern = logic_.spec->patterns[member][0];
  const Row axes = known_prefix(shape);
  const Blamed source{.member = member, .part = "axes", .found = to_string(OpenRow(axes))};
  const size_t batch_rank = shape.batch.known_rank();
  const bool has_too_many = !pattern.variable && axes.size() > pattern.axes.size();
  if (has_all_rows(shape) || has_too_many) {
    match_row(pattern, axes, batch_rank, source);
    return;
  }
  // More axes may follow, so only the labels before the variable are sure of their place.
  const size_t placed_labels = pattern.variable ? pattern.variable_position : pattern.axes.size();
  for (size_t i = 0; i < std::min(axes.size(), placed_labels); ++i)
    match_axis(pattern.axes[i], axes[i], i < batch_rank, source);
}

// The first `batch_rank` axes of the row are batch axes.
void EinsumMatch::match_row(const RowPattern& pattern, const Row& row, size_t batch_rank,
                            const Blamed& source) {
  const size_t named = pattern.axes.size();
  const bool has_right_rank = pattern.variable ? row.size() >= named : row.size() == named;
  if (!has_right_rank) {
    const std::string count = pattern.variable ? text("at least ", named) : text(named);
    throw Mismatch{.first = source,
                   .expected = text(count, " that the spec '", logic_.spec->source, "' names")};
  }
  if (pattern.variable) {
    const Variable here{.rank = row.size() - named, .source = source};
    const Variable& first = variables_.try_emplace(*pattern.variable, here).first->second;
    if (first.rank != here.rank) throw Mismatch{.first = first.source, .second = source};
  }
  const std::vector<AxisPattern> axes = expand(pattern).value();
  for (size_t i = 0; i < row.size(); ++i) match_axis(axes[i], row[i], i < batch_rank, source);
}

void EinsumMatch::match_axis(const AxisPattern& pattern, const Axis& axis, bool is_batch,
                             const Blamed& source) {
  if (axis.size == inferred) return;
  if (!pattern.is_plain()) {
    affine_.push_back({.pattern = pattern, .size = axis.size, .source = source});
    return;
  }
  const std::string& name = pattern.terms[0].label;
  Label& label = labels_.try_emplace(name, axis, is_batch, source).first->second;
  const std::optional<Axis> both = unify(label.axis, axis);
  if (!both) {
    Blamed second = source;
    const bool is_of_row_variable = name.front() == '.';
    if (!is_of_row_variable) second.found += text(" in '", name, "'");
    throw Mismatch{.first = label.source, .second = second};
  }
  label.axis = *both;
  label.is_batch = label.is_batch || is_batch;
}

// Solving one may give another its missing label.
void EinsumMatch::solve_affine_axes() {
  size_t solved = 0;
  do {
    solved = std::erase_if(affine_, [&](const Affine& affine) { return solve(affine); });
  } while (solved > 0);
}

// Finds the one label of the axis that has no size yet: `2*o+k` on 11 positions with k = 3 gives o = 5. Gives
// false if more than one has none.
bool EinsumMatch::solve(const Affine& affine) {
  const auto& terms = affine.pattern.terms;
  const auto is_unknown = [&](const AxisPattern::Term& term) { return !labels_.contains(term.label); };
  if (std::ranges::count_if(terms, is_unknown) > 1) return false;

  const auto unknown = std::ranges::find_if(terms, is_unknown);
  bool fits = false;
  if (terms.empty()) {
    // A pinned position.
    fits = !affine.size.is_number() || affine.pattern.offset < affine.size.number();
  } else if (unknown != terms.end()) {
    fits = fills_axis(affine, *unknown);
  } else {
    // A stride may leave positions over at the end, so it is enough that one label is the largest that fits.
    fits =
        std::ranges::any_of(terms, [&](const AxisPattern::Term& term) { return fills_axis(affine, term); });
  }
  if (fits) return true;
  throw Mismatch{.first = affine.source,
                 .expected = text("positions that the spec '", logic_.spec->source, "' reads")};
}

// Whether the term's label has the largest size that the other terms leave room for. A new label gets it.
bool EinsumMatch::fills_axis(const Affine& affine, const AxisPattern::Term& term) {
  const Size room = affine.size - 1 - reach(affine.pattern, *this, &term);
  if (room.is_number() && room.number() < 0) return false;
  const Label largest{.axis = room / term.scale + 1, .source = affine.source};
  const Label& label = labels_.try_emplace(term.label, largest).first->second;
  return unify(label.axis, largest.axis).has_value();
}

void EinsumMatch::require_solved() const {
  if (affine_.empty()) return;
  throw Mismatch{.first = affine_.front().source,
                 .expected = text("spec '", logic_.spec->source,
                                  "', which leaves two labels of one axis without a size")};
}

// The row's axes, with labels "...0", "...1" for those of its variable. Nothing while their number is
// unknown.
std::optional<std::vector<AxisPattern>> EinsumMatch::expand(const RowPattern& pattern) const {
  std::vector<AxisPattern> axes = pattern.axes;
  if (!pattern.variable) return axes;
  const auto variable = variables_.find(*pattern.variable);
  if (variable == variables_.end()) return std::nullopt;
  for (size_t i = variable->second.rank; i-- > 0;) {
    const auto position = axes.begin() + static_cast<ptrdiff_t>(pattern.variable_position);
    axes.insert(position, AxisPattern::plain(text(*pattern.variable, i)));
  }
  return axes;
}

std::vector<AxisPattern> EinsumMatch::expand(size_t member) const {
  std::vector<AxisPattern> all;
  for (const RowPattern& row : logic_.spec->patterns[member]) {
    std::ranges::move(expand(row).value(), std::back_inserter(all));
  }
  return all;
}

Axis EinsumMatch::axis_of(const AxisPattern& pattern) const {
  const auto is_known = [&](const AxisPattern::Term& term) { return labels_.contains(term.label); };
  if (!std::ranges::all_of(pattern.terms, is_known)) return inferred;
  if (pattern.is_plain()) return labels_.at(pattern.terms[0].label).axis;
  return reach(pattern, *this, nullptr) + 1;
}

void EinsumMatch::fill(size_t member, OpenShape& shape) const {
  const ShapePattern& pattern = logic_.spec->patterns[member];
  if (is_flat(pattern)) {
    fill_flat(pattern[0], shape);
    return;
  }
  for (size_t which = 0; which < rows.size(); ++which) {
    OpenRow& row = row_of(shape, which);
    if (logic_.broadcasts(which) || row.is_closed()) continue;
    const auto axes = expand(pattern[which]);
    if (!axes) continue;
    if (!row) row = Row(axes->size(), inferred);
    for (size_t i = 0; i < axes->size(); ++i) {
      if ((*row)[i].size == inferred) (*row)[i] = axis_of((*axes)[i]);
    }
  }
}

// How many of the first axes are batch axes in some member.
size_t EinsumMatch::leading_batch_axes(const std::vector<AxisPattern>& patterns) const {
  const auto is_batch = [&](const AxisPattern& axis) {
    return axis.is_plain() && labels_.at(axis.terms[0].label).is_batch;
  };
  return static_cast<size_t>(std::ranges::find_if_not(patterns, is_batch) - patterns.begin());
}

// NumPy's spelling names no rows. Leading axes that are batch axes elsewhere make an open batch row, and the
// next open row takes all that is left.
void EinsumMatch::fill_flat(const RowPattern& pattern, OpenShape& shape) const {
  if (shape.is_closed()) return;
  const auto patterns = expand(pattern);
  if (!patterns) return;
  Row axes;
  for (const AxisPattern& axis : *patterns) axes.push_back(axis_of(axis));
  if (!shape.batch && !OpenRow(axes).is_closed()) return;

  size_t spare = axes.size() - std::min(axes.size(), shape.known_rank());
  size_t next = 0;
  for (size_t which = 0; which < rows.size(); ++which) {
    OpenRow& row = row_of(shape, which);
    if (!row) {
      const size_t rank = which == batch_row ? std::min(spare, leading_batch_axes(*patterns)) : spare;
      row = Row(rank, inferred);
      spare -= rank;
    }
    for (Axis& axis : *row) {
      if (axis.size == inferred && next < axes.size()) axis = axes[next];
      ++next;
    }
  }
}

}  // namespace graft::shape
