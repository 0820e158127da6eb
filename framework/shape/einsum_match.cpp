#include "framework/shape/einsum_match.h"

#include <algorithm>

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

bool has_all_rows(const OpenShape& shape) { return shape.batch && shape.input && shape.output; }

// How far past the first position the pattern reaches, leaving out one term.
Size reach(const AxisPattern& pattern, const EinsumMatch& match, const AxisPattern::Term* left_out) {
  Size sum = pattern.offset < 0 ? 2 * pattern.offset : pattern.offset;
  for (const auto& term : pattern.terms) {
    if (&term != left_out) sum = sum + (match.size_of(term.label) - 1) * term.scale;
  }
  return sum;
}

}  // namespace

EinsumMatch::EinsumMatch(const Logic& logic, std::span<const OpenShape> members) : logic_(logic) {
  // Operands first, so that an error blames them before the result.
  for (size_t i = 1; i <= members.size(); ++i) {
    const size_t member = i % members.size();
    const ShapePattern& pattern = logic.spec->patterns[member];
    if (pattern.size() == 1) {
      match_flat(member, members[member]);
      continue;
    }
    for (size_t row = 0; row < rows.size(); ++row) {
      const OpenRow& axes = members[member].*rows.at(row);
      if (logic.broadcasts(row) || !axes) continue;
      match_row(pattern[row], *axes, row == 0 ? axes->size() : 0,
                {member, text(row_names.at(row), " axes"), to_string(axes)});
    }
  }
  solve_affine_axes();
}

void EinsumMatch::match_flat(size_t member, const OpenShape& shape) {
  const RowPattern& pattern = logic_.spec->patterns[member][0];
  const Row axes = known_prefix(shape);
  const Source source{member, "axes", to_string(OpenRow(axes))};
  const size_t batch_rank = shape.batch ? shape.batch->size() : 0;
  if (has_all_rows(shape) || (!pattern.variable && axes.size() > pattern.axes.size())) {
    match_row(pattern, axes, batch_rank, source);
    return;
  }
  const size_t leading =
      std::min(axes.size(), pattern.variable ? pattern.variable_position : pattern.axes.size());
  for (size_t i = 0; i < leading; ++i) match_axis(pattern.axes[i], axes[i], i < batch_rank, source);
}

void EinsumMatch::match_row(const RowPattern& pattern, const Row& row, size_t batch_rank,
                            const Source& source) {
  const size_t named = pattern.axes.size();
  if (pattern.variable ? row.size() < named : row.size() != named) {
    throw Mismatch{
        source.member,
        source.part,
        source.found,
        {},
        "",
        text(pattern.variable ? "at least " : "", named, " that the spec '", logic_.spec->source, "' names")};
  }
  if (pattern.variable) {
    const auto& [rank, first] =
        variables_.try_emplace(*pattern.variable, row.size() - named, source).first->second;
    if (rank != row.size() - named) {
      throw Mismatch{first.member, first.part, first.found, source.member, source.part, source.found};
    }
  }
  const std::vector<AxisPattern> axes = expand(pattern).value();
  for (size_t i = 0; i < row.size(); ++i) match_axis(axes[i], row[i], i < batch_rank, source);
}

void EinsumMatch::match_axis(const AxisPattern& pattern, const Axis& axis, bool is_batch,
                             const Source& source) {
  if (axis.size == inferred) return;
  if (!pattern.is_plain()) {
    affine_.push_back({pattern, axis.size, source});
    return;
  }
  const std::string& name = pattern.terms[0].label;
  Label& label = labels_.try_emplace(name, axis, is_batch, source).first->second;
  const std::optional<Axis> both = unify(label.axis, axis);
  if (!both) {
    const std::string which = name.front() == '.' ? "" : text(" in '", name, "'");
    throw Mismatch{label.source.member, label.source.part, label.source.found,
                   source.member,       source.part,       source.found + which};
  }
  label.axis = *both;
  label.is_batch = label.is_batch || is_batch;
}

void EinsumMatch::solve_affine_axes() {
  for (size_t before = 0; before != affine_.size();) {
    before = affine_.size();
    std::erase_if(affine_, [&](const Affine& affine) { return solve(affine); });
  }
}

// Finds the one label of the axis that has no size yet. A stride may leave positions over at the end, so if
// all have sizes, it is enough that one of them is the largest that fits.
bool EinsumMatch::solve(const Affine& affine) {
  const auto& terms = affine.pattern.terms;
  const auto is_unknown = [&](const AxisPattern::Term& term) { return !labels_.contains(term.label); };
  if (std::ranges::count_if(terms, is_unknown) > 1) return false;

  const auto fills_the_room = [&](const AxisPattern::Term& term) {
    const Size room = affine.size - 1 - reach(affine.pattern, *this, &term);
    if (room.is_number() && room.number() < 0) return false;
    const Axis axis = room / term.scale + 1;
    return unify(labels_.try_emplace(term.label, axis, false, affine.source).first->second.axis, axis)
        .has_value();
  };
  const auto unknown = std::ranges::find_if(terms, is_unknown);
  const bool fits = terms.empty() ? !affine.size.is_number() || affine.pattern.offset < affine.size.number()
                    : unknown != terms.end() ? fills_the_room(*unknown)
                                             : std::ranges::any_of(terms, fills_the_room);
  if (!fits) fail(affine, text("positions that the spec '", logic_.spec->source, "' reads"));
  return true;
}

void EinsumMatch::fail(const Affine& affine, const std::string& expected) {
  throw Mismatch{affine.source.member, affine.source.part, affine.source.found, {}, "", expected};
}

void EinsumMatch::require_solved() const {
  if (affine_.empty()) return;
  fail(affine_.front(),
       text("spec '", logic_.spec->source, "', which leaves two labels of one axis without a size"));
}

std::optional<std::vector<AxisPattern>> EinsumMatch::expand(const RowPattern& pattern) const {
  std::vector<AxisPattern> axes = pattern.axes;
  if (!pattern.variable) return axes;
  const auto variable = variables_.find(*pattern.variable);
  if (variable == variables_.end()) return std::nullopt;
  for (size_t i = variable->second.rank; i-- > 0;) {
    axes.insert(axes.begin() + static_cast<ptrdiff_t>(pattern.variable_position),
                {.terms = {{1, text(*pattern.variable, i)}}});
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
  return pattern.is_plain() ? labels_.at(pattern.terms[0].label).axis : reach(pattern, *this, nullptr) + 1;
}

void EinsumMatch::fill(size_t member, OpenShape& shape) const {
  const ShapePattern& pattern = logic_.spec->patterns[member];
  if (pattern.size() == 1) {
    fill_flat(pattern[0], shape);
    return;
  }
  for (size_t which = 0; which < rows.size(); ++which) {
    OpenRow& row = shape.*rows.at(which);
    const auto axes = logic_.broadcasts(which) || row.is_closed() ? std::nullopt : expand(pattern[which]);
    if (!axes) continue;
    if (!row) row = Row(axes->size(), inferred);
    for (size_t i = 0; i < axes->size(); ++i) {
      if ((*row)[i].size == inferred) (*row)[i] = axis_of((*axes)[i]);
    }
  }
}

// NumPy's spelling names no rows. Leading axes that are batch axes elsewhere make an open batch row, and the
// next open row takes all that is left.
void EinsumMatch::fill_flat(const RowPattern& pattern, OpenShape& shape) const {
  const auto patterns = shape.is_closed() ? std::nullopt : expand(pattern);
  if (!patterns) return;
  Row axes;
  for (const AxisPattern& axis : *patterns) axes.push_back(axis_of(axis));
  if (!shape.batch && !OpenRow(axes).is_closed()) return;

  const auto is_batch = [&](const AxisPattern& axis) {
    return axis.is_plain() && labels_.at(axis.terms[0].label).is_batch;
  };
  size_t spare = axes.size();
  for (const auto row : rows) spare -= std::min(spare, (shape.*row) ? (shape.*row)->size() : 0);
  size_t next = 0;
  for (const auto which : rows) {
    OpenRow& row = shape.*which;
    if (!row) {
      size_t rank = spare;
      if (which == &OpenShape::batch) {
        rank = std::min(
            spare, static_cast<size_t>(std::ranges::find_if_not(*patterns, is_batch) - patterns->begin()));
      }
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
