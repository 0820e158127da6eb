// What a logic says about shapes, in both directions:
//
//   "."  with  n|4  and  4            =>    the result is n|4
//   "@"  with  ?->10  and  n|256      =>    the first operand is 256->10, and the result n|10

#include "framework/shape/logic.h"

#include <algorithm>

#include "framework/base/text.h"
#include "framework/shape/alignment.h"
#include "framework/shape/einsum_match.h"

namespace graft::shape {
namespace {

void infer_broadcast(const Logic& logic, std::span<OpenShape> members, size_t row) {
  const auto is_closed = [&](const OpenShape& member) { return row_of(member, row).is_closed(); };
  if (!std::ranges::all_of(members.subspan(first_operand), is_closed)) return;
  const Row joined = broadcast_members(members, row, first_operand);
  OpenRow& result = row_of(members[result_member], row);
  if (result.is_closed() && logic.result_is_free) {
    broadcast_members(members, row, result_member);  // Only to check that the left side broadcasts too.
    return;
  }
  const auto can_be = [](const Axis& a, const Axis& b) { return a.size == inferred || unify(a, b); };
  if (result && !std::ranges::equal(*result, joined, can_be)) {
    throw Mismatch{.first = blame_row(members, result_member, row),
                   .expected = text(to_string(OpenRow(joined)), " that its operands broadcast to")};
  }
  if (!result.is_closed()) result = joined;
}

// Whether `a` has at least as many axes as `b` in each row that both know.
bool spans(const OpenShape& a, const OpenShape& b) {
  return std::ranges::all_of(
      rows, [&](auto row) { return !(a.*row) || (a.*row)->size() >= (b.*row).known_rank(); });
}

bool one_spans_the_others(std::span<const OpenShape> operands) {
  const auto spans_all = [&](const OpenShape& a) {
    return std::ranges::all_of(operands, [&](const OpenShape& b) { return spans(a, b); });
  };
  return operands.empty() || std::ranges::any_of(operands, spans_all);
}

void infer_pointwise(const Logic& logic, std::span<OpenShape> members) {
  std::vector<OpenShape> aligned(members.begin(), members.end());
  const auto operands = members.subspan(first_operand);
  if (std::ranges::all_of(operands, &OpenShape::is_closed)) {
    align(aligned, logic, {});
  } else if (!one_spans_the_others(operands)) {
    return;  // Which axes meet depends on what is still open.
  }
  for (size_t row = 0; row < rows.size(); ++row) infer_broadcast(logic, aligned, row);
  if (!members[result_member].is_closed()) members[result_member] = std::move(aligned[result_member]);
}

// Without both rows, "T" would move no element, where NumPy's transpose does.
void check_transpose(const Shape& shape) {
  if (shape.rank() < 2 || (!shape.input.empty() && !shape.output.empty())) return;
  throw Mismatch{.first = {.member = first_operand, .part = "axes", .found = to_string(shape)},
                 .expected = "input and output rows that a transpose swaps",
                 .verdict = "lack one of",
                 .advice = "Use swap_axes to exchange two axes, or reshape to move them to another row"};
}

// Without an input row, "@" would contract nothing, where NumPy's product may.
void check_compose(const Shape& a, const Shape& b) {
  if (!a.input.empty() || a.rank() == 0 || b.rank() == 0) return;
  // NumPy contracts a vector's only axis, or else the last but one.
  const Axis contracted = b.axes()[b.rank() == 1 ? 0 : b.rank() - 2];
  if (!unify(a.axes().back(), contracted)) return;
  throw Mismatch{.first = {.member = first_operand, .part = "axes", .found = to_string(a)},
                 .second = Blamed{.member = first_operand + 1, .part = "axes", .found = to_string(b)},
                 .verdict = "are contracted in NumPy, but not by rows, with",
                 .advice = "Say which product is meant with einsum"};
}

// For "T" and "@": refuses operands with which NumPy's habits would silently give something else.
void check_against_numpy(std::span<const OpenShape> operands) {
  if (!std::ranges::all_of(operands, &OpenShape::is_closed)) return;
  if (operands.size() == 1) check_transpose(operands[0].closed());
  if (operands.size() == 2) check_compose(operands[0].closed(), operands[1].closed());
}

Logic with_spec(EinsumSpec spec) { return {.spec = std::make_shared<const EinsumSpec>(std::move(spec))}; }

// The axis as it meets the other: one of size 1 takes the other's size.
Axis stretched(const Axis& axis, const Axis& other) {
  return axis.size == 1 ? Axis(other.size, axis.label) : axis;
}

}  // namespace

Logic Logic::parse(const std::string& source) {
  if (source == ".") return {};
  if (source == "@") return with_spec(compose_spec());
  if (source == "T") return with_spec(transpose_spec());
  Logic einsum = with_spec(parse_einsum(source));
  einsum.batch_broadcasts = false;
  return einsum;
}

Blamed blame_row(std::span<const OpenShape> members, size_t member, size_t row) {
  return {.member = member,
          .part = text(row_names.at(row), " axes"),
          .found = to_string(row_of(members[member], row))};
}

std::optional<Axis> unify(const Axis& a, const Axis& b) {
  if (a.size.is_number() && b.size.is_number() && a.size != b.size) return std::nullopt;
  if (!a.label.empty() && !b.label.empty() && a.label != b.label) return std::nullopt;
  const Size& size = b.size.is_number() ? b.size : a.size;
  const std::string& label = a.label.empty() ? b.label : a.label;
  return Axis(size, label);
}

std::optional<Row> broadcast(const Row& a, const Row& b) {
  Row joined = a.size() < b.size() ? b : a;
  const Row& shorter = a.size() < b.size() ? a : b;
  auto axis = joined.end() - std::ssize(shorter);
  for (const Axis& other : shorter) {
    std::optional<Axis> both = unify(stretched(*axis, other), stretched(other, *axis));
    if (!both) return std::nullopt;
    both->makes_column = axis->makes_column && other.makes_column;
    *axis = *both;
    ++axis;
  }
  return joined;
}

Row broadcast_members(std::span<const OpenShape> members, size_t row, size_t first) {
  const auto axes_of = [&](size_t member) -> const Row& { return row_of(members[member], row).value(); };
  Row joined;
  for (size_t member = first; member < members.size(); ++member) {
    if (auto wider = broadcast(joined, axes_of(member))) {
      joined = std::move(*wider);
      continue;
    }
    // Blames the first earlier member that does not fit this one.
    size_t other = first;
    while (other + 1 < member && broadcast(axes_of(other), axes_of(member))) ++other;
    throw Mismatch{.first = blame_row(members, other, row), .second = blame_row(members, member, row)};
  }
  return joined;
}

void infer(const Logic& logic, std::span<OpenShape> members) {
  if (logic.spec == nullptr) return infer_pointwise(logic, members);
  if (logic.batch_broadcasts) infer_broadcast(logic, members, batch_row);
  const EinsumMatch match(logic, members);
  if (logic.batch_broadcasts) check_against_numpy(members.subspan(first_operand));
  for (size_t member = 0; member < members.size(); ++member) match.fill(member, members[member]);
}

}  // namespace graft::shape
