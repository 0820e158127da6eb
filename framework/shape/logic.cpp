#include <algorithm>

#include "framework/shape/alignment.h"
#include "framework/shape/einsum_match.h"

namespace graft::shape {
namespace {

[[noreturn]] void throw_row_mismatch(std::span<const OpenShape> members, size_t row, size_t a, size_t b) {
  const std::string part = text(row_names.at(row), " axes");
  throw Mismatch{a, part, to_string(members[a].*rows.at(row)), b, part, to_string(members[b].*rows.at(row))};
}

// What this row of the members from `first` on broadcasts to.
Row broadcast_members(std::span<const OpenShape> members, size_t row, size_t first) {
  const auto row_of = [&](size_t member) -> const Row& { return (members[member].*rows.at(row)).value(); };
  Row joined;
  for (size_t member = first; member < members.size(); ++member) {
    if (auto wider = broadcast(joined, row_of(member))) {
      joined = std::move(*wider);
      continue;
    }
    size_t other = first;
    while (other + 1 < member && broadcast(row_of(other), row_of(member))) ++other;
    throw_row_mismatch(members, row, other, member);
  }
  return joined;
}

void infer_broadcast(const Logic& logic, std::span<OpenShape> members, size_t row) {
  const auto is_closed = [&](const OpenShape& member) { return (member.*rows.at(row)).is_closed(); };
  if (!std::ranges::all_of(members.subspan(1), is_closed)) return;
  const Row joined = broadcast_members(members, row, 1);
  OpenRow& result = members[0].*rows.at(row);
  if (result.is_closed() && logic.result_is_free) {
    broadcast_members(members, row, 0);
    return;
  }
  const auto can_be = [](const Axis& a, const Axis& b) { return a.size == inferred || unify(a, b); };
  if (result && !std::ranges::equal(*result, joined, can_be)) {
    throw Mismatch{0,
                   text(row_names.at(row), " axes"),
                   to_string(result),
                   {},
                   "",
                   text(to_string(OpenRow(joined)), " that its operands broadcast to")};
  }
  if (!result.is_closed()) result = joined;
}

// Whether one operand has at least as many axes in each row as any other is known to have.
bool one_spans_the_others(std::span<const OpenShape> operands) {
  const auto spans = [](const OpenShape& a, const OpenShape& b) {
    return std::ranges::all_of(
        rows, [&](auto row) { return !(a.*row) || !(b.*row) || (a.*row)->size() >= (b.*row)->size(); });
  };
  return operands.empty() || std::ranges::any_of(operands, [&](const OpenShape& a) {
           return std::ranges::all_of(operands, [&](const OpenShape& b) { return spans(a, b); });
         });
}

void infer_pointwise(const Logic& logic, std::span<OpenShape> members) {
  std::vector<OpenShape> aligned(members.begin(), members.end());
  const auto operands = members.subspan(1);
  if (std::ranges::all_of(operands, &OpenShape::is_closed)) {
    align(aligned, logic.result_is_free, {});
  } else if (!one_spans_the_others(operands)) {
    return;  // Which axes meet depends on what is still open.
  }
  for (size_t row = 0; row < rows.size(); ++row) infer_broadcast(logic, aligned, row);
  if (!members[0].is_closed()) members[0] = std::move(aligned[0]);
}

// Without both rows, "T" would move no element, where NumPy's transpose does.
void check_transpose(const Shape& shape) {
  if (shape.rank() < 2 || (!shape.input.empty() && !shape.output.empty())) return;
  throw Mismatch{.member = 1,
                 .part = "axes",
                 .found = to_string(shape),
                 .other_found = "input and output rows that a transpose swaps",
                 .verdict = "lack one of",
                 .advice = "Use swap_axes to exchange two axes, or reshape to move them to another row"};
}

// Without an input row, "@" would contract nothing, where NumPy's product may.
void check_compose(const Shape& a, const Shape& b) {
  if (!a.input.empty() || a.rank() == 0 || b.rank() == 0) return;
  const Axis contracted = b.axes()[b.rank() == 1 ? 0 : b.rank() - 2];
  if (!unify(a.axes().back(), contracted)) return;
  throw Mismatch{.member = 1,
                 .part = "axes",
                 .found = to_string(a),
                 .other_member = 2,
                 .other_part = "axes",
                 .other_found = to_string(b),
                 .verdict = "are contracted in NumPy, but not by rows, with",
                 .advice = "Say which product is meant with einsum"};
}

void project_broadcast(std::span<const OpenShape> members, std::span<const OpenShape> bound, size_t row,
                       Projections& projections) {
  const Row joined = broadcast_members(bound, row, 0);
  const size_t end = projections.space.size() + joined.size();
  for (const Axis& axis : joined) projections.space.push_back(axis.size);
  for (size_t member = 0; member < members.size(); ++member) {
    const Row& declared = *(members[member].*rows.at(row));
    for (size_t i = 0; i < declared.size(); ++i) {
      const size_t iterator = end - declared.size() + i;
      const bool stretches =
          (*(bound[member].*rows.at(row)))[i].size == 1 && projections.space[iterator] != 1;
      if (stretches && declared[i].size != 1) {
        // A symbol that happens to be 1 does not broadcast.
        throw Mismatch{member,
                       text(row_names.at(row), " axes"),
                       to_string(bound[member].*rows.at(row)),
                       {},
                       "",
                       text(to_string(OpenRow(joined)), " of the other operands")};
      }
      projections.indices[member].push_back(stretches ? ir::Index{} : ir::Index::iterator(iterator));
    }
  }
}

void project_einsum(const Logic& logic, std::span<const OpenShape> bound, Projections& projections) {
  const EinsumMatch match(logic, bound);
  match.require_solved();
  std::map<std::string, size_t> iterators;
  for (size_t member = 0; member < bound.size(); ++member) {
    for (const AxisPattern& axis : match.expand(member)) {
      ir::Index index{.offset = axis.offset};
      for (const auto& term : axis.terms) {
        const auto [entry, is_new] = iterators.try_emplace(term.label, projections.space.size());
        if (is_new) projections.space.push_back(match.size_of(term.label));
        index.add(ir::Index::iterator(entry->second), term.scale);
      }
      projections.indices[member].push_back(std::move(index));
    }
  }
}

}  // namespace

Logic Logic::parse(const std::string& source) {
  if (source == ".") return {};
  const bool has_symbol = source == "@" || source == "T";
  const EinsumSpec spec = source == "@"   ? compose_spec()
                          : source == "T" ? transpose_spec()
                                          : parse_einsum(source);
  return {.spec = std::make_shared<const EinsumSpec>(spec), .batch_broadcasts = has_symbol};
}

std::string describe(const Mismatch& mismatch, const std::function<std::string(size_t)>& name) {
  const auto side = [&](size_t member, const std::string& part, const std::string& found) {
    return text("the ", part, " of '", name(member), "' (", found.empty() ? "none" : found, ')');
  };
  return text(side(mismatch.member, mismatch.part, mismatch.found), ' ', mismatch.verdict, ' ',
              mismatch.other_member ? side(*mismatch.other_member, mismatch.other_part, mismatch.other_found)
                                    : "the " + mismatch.other_found,
              mismatch.advice.empty() ? "" : ". ", mismatch.advice);
}

std::optional<Axis> unify(const Axis& a, const Axis& b) {
  if (a.size.is_number() && b.size.is_number() && a.size != b.size) return std::nullopt;
  if (!a.label.empty() && !b.label.empty() && a.label != b.label) return std::nullopt;
  return Axis(b.size.is_number() ? b.size : a.size, a.label.empty() ? b.label : a.label);
}

std::optional<Row> broadcast(const Row& a, const Row& b) {
  Row joined = a.size() < b.size() ? b : a;
  const Row& shorter = a.size() < b.size() ? a : b;
  auto axis = joined.end() - std::ssize(shorter);
  for (const Axis& other : shorter) {
    const auto both = unify(axis->size == 1 ? Axis(other.size, axis->label) : *axis,
                            other.size == 1 ? Axis(axis->size, other.label) : other);
    if (!both) return std::nullopt;
    const bool makes_column = axis->makes_column && other.makes_column;
    *axis = *both;
    axis->makes_column = makes_column;
    ++axis;
  }
  return joined;
}

void infer(const Logic& logic, std::span<OpenShape> members) {
  if (logic.spec == nullptr) return infer_pointwise(logic, members);
  if (logic.batch_broadcasts) infer_broadcast(logic, members, 0);
  const EinsumMatch match(logic, members);
  if (logic.batch_broadcasts && std::ranges::all_of(members.subspan(1), &OpenShape::is_closed)) {
    if (members.size() == 2) check_transpose(members[1].closed());
    if (members.size() == 3) check_compose(members[1].closed(), members[2].closed());
  }
  for (size_t member = 0; member < members.size(); ++member) match.fill(member, members[member]);
}

Projections project(const Logic& logic, std::span<const OpenShape> members, const SizeValues& sizes) {
  std::vector<OpenShape> aligned(members.begin(), members.end());
  if (logic.spec == nullptr) align(aligned, logic.result_is_free, sizes);
  std::vector<OpenShape> bound = aligned;
  for (OpenShape& shape : bound) {
    if (sizes.empty()) break;
    for (const auto row : rows) {
      for (Axis& axis : (shape.*row).value()) axis.size = axis.size.evaluate(sizes);
    }
  }
  Projections projections{.indices = std::vector<std::vector<ir::Index>>(members.size())};
  for (size_t row = 0; row < rows.size(); ++row) {
    if (logic.broadcasts(row)) project_broadcast(aligned, bound, row, projections);
  }
  if (logic.spec != nullptr) project_einsum(logic, bound, projections);
  return projections;
}

}  // namespace graft::shape
